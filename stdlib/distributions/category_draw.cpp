#include "distributions/category_draw.hpp"

#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "graph/block.hpp"
#include "graph/bulk.hpp"
#include "graph/errors.hpp"
#include "graph/lane_math.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

/// Where the running total of the weights reaches a share of the whole, counting from 0. It bisects, since
/// sums of halves run as vector instructions and a running total does not. sum_of(part, span) adds a span
/// up. The whole is part 1, and the halves of part k are 2k and 2k + 1.
std::size_t position_of_share(double share, Doubles weights, const auto& sum_of) {
  std::size_t part = 1;
  double remaining = share * sum_of(part, weights);
  std::size_t category = 0;
  std::size_t end = weights.size();
  while (end - category > 1) {
    const std::size_t count = end - category;
    const std::size_t half = count > 2 * bulk::kRun ? count / (2 * bulk::kRun) * bulk::kRun : count / 2;
    const double lower = sum_of(part *= 2, weights.subspan(category, half));
    // Without a branch, which would be mispredicted half of the time.
    const std::size_t is_later = remaining > lower ? 1 : 0;
    part += is_later;
    remaining -= static_cast<double>(is_later) * lower;
    category += is_later * half;
    end = category + half + is_later * (count - 2 * half);
  }
  // Rounding may have carried it past the last category with a weight.
  while (category > 0 && weights[category] == 0) --category;
  return category;
}

/// Up to this many, comparisons cost less than a block, and batch with their neighbours.
constexpr std::size_t kMostCompared = 16;

Doubles weights_from_logs(Doubles logs, std::vector<double>& storage) {
  const double largest = bulk::largest(logs);
  storage.resize(logs.size());
  double* const weights = storage.data();
#pragma omp simd
  for (std::size_t k = 0; k < logs.size(); ++k) weights[k] = logs[k] - largest;
  lanes::exp(&weights, weights, logs.size());
  return storage;
}

Real uniform_draw() {
  return draw([](const double*, Rng& rng) { return rng.uniform(); }, Reals());
}

Prepared with_kept_sums(std::vector<double> weights) {
  return [weights = std::move(weights), sums = std::vector<double>()](Reals) mutable {
    const auto sum_of = [&](std::size_t part, Doubles span) {
      if (part >= sums.size()) sums.resize(2 * part, NAN);
      return std::isnan(sums[part]) ? sums[part] = bulk::regrouped_sum(span) : sums[part];
    };
    return Real(static_cast<double>(1 + position_of_share(uniform_draw().constant(), weights, sum_of)));
  };
}

enum class Scale : bool { Linear, Log };

class CategoryDraw final : public CopyableBlock<CategoryDraw> {
 public:
  explicit CategoryDraw(Scale scale) : scale_(scale) {}

  std::string name() const override { return "draw"; }
  bool has_effects() const override { return true; }
  bool differentiable() const override { return false; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    if (effects.rng == nullptr) throw EvaluationError("random numbers cannot be drawn here");
    const Doubles weights = scale_ == Scale::Log ? weights_from_logs(inputs, weights_) : inputs;
    outputs[0] = static_cast<double>(
        1 + position_of_share(effects.rng->uniform(), weights,
                              [](std::size_t, Doubles span) { return bulk::regrouped_sum(span); }));
  }

 private:
  Scale scale_;
  std::vector<double> weights_;
};

}  // namespace

Real category_at(Real position, Reals boundaries) {
  std::vector<Real> passed(boundaries.size() + 1, 1.0);
  for (std::size_t k = 0; k < boundaries.size(); ++k) passed[k + 1] = position > boundaries[k];
  return sum(passed);
}

Real draw_category(Reals weights) {
  if (weights.size() > kMostCompared)
    return call(std::make_unique<CategoryDraw>(Scale::Linear), weights, 1).front();
  std::array<Real, kMostCompared> cumulative;
  Real total = 0.0;
  for (std::size_t k = 0; k < weights.size(); ++k) cumulative[k] = total += weights[k];
  // Scaling by the total keeps rounding from giving a draw to a last category of no weight.
  const Real position = total * uniform_draw();
  return category_at(position, Reals(cumulative).first(weights.size() - 1));
}

Real draw_category_by_logs(Reals log_weights) {
  if (log_weights.size() > kMostCompared)
    return call(std::make_unique<CategoryDraw>(Scale::Log), log_weights, 1).front();
  const Real offset = largest_term(log_weights);
  std::array<Real, kMostCompared> weights;
  for (std::size_t k = 0; k < log_weights.size(); ++k) weights[k] = exp(log_weights[k] - offset);
  return draw_category(Reals(weights).first(log_weights.size()));
}

Prepared repeated_category_draw(Reals weights) {
  if (weights.size() > kMostCompared)
    return with_kept_sums({as_doubles(weights).begin(), as_doubles(weights).end()});
  return [few = std::vector(weights.begin(), weights.end())](Reals) { return draw_category(few); };
}

Prepared repeated_category_draw_by_logs(Reals log_weights) {
  if (log_weights.size() <= kMostCompared)
    return [few = std::vector(log_weights.begin(), log_weights.end())](Reals) {
      return draw_category_by_logs(few);
    };
  std::vector<double> weights;
  weights_from_logs(as_doubles(log_weights), weights);
  return with_kept_sums(std::move(weights));
}

}  // namespace stanc
