// Followers keep a density for each of the leader's, since a dynamic region's rounding depends on its
// history.
#include "inference/shared_density.hpp"

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "graph/errors.hpp"

namespace stanc {
namespace {

struct Order {
  enum class Kind : std::uint8_t { Create, CreateWithoutJacobian, Gradient, Destroy, Dismiss };
  /// The address of the leader's density.
  std::uintptr_t density = 0;
  Kind kind = Kind::Dismiss;
};

Order pass_on(Ranks& team, Order order) {
  team.broadcast(std::as_writable_bytes(std::span(&order, 1)), 0);
  return order;
}

class LeadingDensity final : public LogDensity {
 public:
  LeadingDensity(Ranks& team, std::unique_ptr<LogDensity> own_share, bool jacobian)
      : team_(team), own_share_(std::move(own_share)) {
    order(jacobian ? Order::Kind::Create : Order::Kind::CreateWithoutJacobian);
  }
  LeadingDensity(const LeadingDensity&) = delete;
  LeadingDensity& operator=(const LeadingDensity&) = delete;
  ~LeadingDensity() override { order(Order::Kind::Destroy); }

  double gradient(Doubles point, MutableDoubles gradient, std::string* printed) override {
    order(Order::Kind::Gradient);
    point_.assign(point.begin(), point.end());
    team_.broadcast(std::as_writable_bytes(std::span(point_)), 0);
    return own_share_->gradient(point, gradient, printed);
  }
  double cost() const override { return own_share_->cost(); }

 private:
  void order(Order::Kind kind) { pass_on(team_, {reinterpret_cast<std::uintptr_t>(this), kind}); }

  Ranks& team_;
  std::unique_ptr<LogDensity> own_share_;
  std::vector<double> point_;
};

}  // namespace

std::unique_ptr<LogDensity> lead(Ranks& team, std::unique_ptr<LogDensity> own_share, bool jacobian) {
  return std::make_unique<LeadingDensity>(team, std::move(own_share), jacobian);
}

void follow(Ranks& team, const Model& model) {
  std::map<std::uintptr_t, std::unique_ptr<LogDensity>> densities;
  std::vector<double> point(model.dimension());
  std::vector<double> gradient(model.dimension());
  for (Order order = pass_on(team, {}); order.kind != Order::Kind::Dismiss; order = pass_on(team, {})) {
    if (order.kind == Order::Kind::Gradient) {
      team.broadcast(std::as_writable_bytes(std::span(point)), 0);
      try {
        densities.at(order.density)->gradient(point, gradient, nullptr);
      } catch (const EvaluationError&) {
        continue;  // The leader meets it too, and reports it.
      }
    } else if (order.kind == Order::Kind::Destroy) {
      densities.erase(order.density);
    } else {
      densities[order.density] = model.log_density(order.kind == Order::Kind::Create);
    }
  }
}

void lead_team(Ranks& team, const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    pass_on(team, {.kind = Order::Kind::Dismiss});
    throw;
  }
  pass_on(team, {.kind = Order::Kind::Dismiss});
}

}  // namespace stanc
