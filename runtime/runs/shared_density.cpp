#include "runs/shared_density.hpp"

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "graph/errors.hpp"

namespace stanc {
namespace {

enum class Order : std::uint8_t { Gradient, GradientWithoutJacobian, Dismiss };

Order pass_on(Ranks& team, Order order) {
  team.broadcast(std::as_writable_bytes(std::span(&order, 1)), 0);
  return order;
}

class LeadingDensity final : public LogDensity {
 public:
  LeadingDensity(Ranks& team, std::unique_ptr<LogDensity> own_share, bool jacobian)
      : team_(team),
        own_share_(std::move(own_share)),
        order_(jacobian ? Order::Gradient : Order::GradientWithoutJacobian) {}

  double gradient(Doubles point, MutableDoubles gradient, std::string* printed) override {
    pass_on(team_, order_);
    point_.assign(point.begin(), point.end());
    team_.broadcast(std::as_writable_bytes(std::span(point_)), 0);
    return own_share_->gradient(point, gradient, printed);
  }
  double cost() const override { return own_share_->cost(); }

 private:
  Ranks& team_;
  std::unique_ptr<LogDensity> own_share_;
  Order order_;
  std::vector<double> point_;
};

}  // namespace

std::unique_ptr<LogDensity> lead(Ranks& team, std::unique_ptr<LogDensity> own_share, bool jacobian) {
  return std::make_unique<LeadingDensity>(team, std::move(own_share), jacobian);
}

void follow(Ranks& team, const Model& model) {
  std::array<std::unique_ptr<LogDensity>, 2> densities;
  std::vector<double> point(model.dimension());
  std::vector<double> gradient(model.dimension());
  for (Order order = pass_on(team, {}); order != Order::Dismiss; order = pass_on(team, {})) {
    std::unique_ptr<LogDensity>& density = densities.at(static_cast<std::size_t>(order));
    if (!density) density = model.log_density(order == Order::Gradient);
    team.broadcast(std::as_writable_bytes(std::span(point)), 0);
    try {
      density->gradient(point, gradient, nullptr);
    } catch (const EvaluationError&) {
      continue;  // The leader meets it too, and reports it.
    }
  }
}

void lead_team(Ranks& team, const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    pass_on(team, Order::Dismiss);
    throw;
  }
  pass_on(team, Order::Dismiss);
}

}  // namespace stanc
