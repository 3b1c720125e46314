// Sorting, ranks and quantiles. The order is found afresh at each evaluation, so the tape stays static.
#include <cmath>
#include <cstdint>
#include <numeric>

#include "containers/elements.hpp"
#include "graph/block.hpp"
#include "graph/checks.hpp"

namespace stanc {
namespace {

enum class Direction : std::int8_t { Ascending = 1, Descending = -1 };
enum class Yield : bool { Values, Positions };

/// Ties keep their order, and NaN comes last. Positions count from 1.
class Sort final : public CopyableBlock<Sort> {
 public:
  Sort(Direction direction, Yield yield, std::size_t size)
      : direction_(direction), yield_(yield), order_(size) {}

  std::string name() const override {
    return std::string(yield_ == Yield::Values ? "sort" : "sort_indices") +
           (direction_ == Direction::Ascending ? "_asc" : "_desc");
  }
  bool mergeable() const override { return true; }
  bool differentiable() const override { return yield_ == Yield::Values; }
  double cost() const override { return 5.0 * order_.size() * std::log2(1 + order_.size()); }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& /*effects*/) override {
    std::iota(order_.begin(), order_.end(), 0);
    const double sign = static_cast<int>(direction_);
    std::ranges::sort(order_, [&](int i, int j) {
      if (std::isnan(inputs[i]) != std::isnan(inputs[j])) return std::isnan(inputs[j]);
      return std::islessgreater(inputs[i], inputs[j]) ? sign * inputs[i] < sign * inputs[j] : i < j;
    });
    for (std::size_t i = 0; i < order_.size(); ++i)
      outputs[i] = yield_ == Yield::Values ? inputs[order_[i]] : order_[i] + 1;
  }

  void reverse(Doubles /*inputs*/, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    for (std::size_t i = 0; i < order_.size(); ++i) input_adjoints[order_[i]] += output_adjoints[i];
  }

 private:
  Direction direction_;
  Yield yield_;
  std::vector<int> order_;
};

std::vector<Real> sorted(Reals x, Direction direction, Yield yield) {
  if (yield == Yield::Values) check(x, Domain::NotNan, "an element");
  return call(std::make_unique<Sort>(direction, yield, x.size()), x, x.size());
}

Implementation sorter(Direction direction, Yield yield) {
  return [=](const Call& call) {
    return Value(call.result_type.kind, call[0].shape(), sorted(call[0].reals(), direction, yield));
  };
}

/// How many elements are less than the one at a position.
Value rank(const Call& call) {
  const Reals x = call[0].reals();
  const Real position = call[1].scalar();
  const Real chosen = x[checked_start(decide_int(position), 1, call[0].size(), "element")];
  std::vector<Real> is_less;
  for (const Real element : x) is_less.push_back(element < chosen);
  return Value::integer(sum(is_less));
}

/// Interpolates linearly between order statistics: type 7 of Hyndman and Fan (1996).
Value quantile(const Call& call) {
  for (const Real p : call[1].reals()) check(p, Domain::Probability, "the probability");
  // As in Stan.
  if (call[0].size() == 0) return call[1].is_scalar() ? Value(0.0) : Value(Kind::Real, Shape{0});
  const std::vector<Real> ordered = sorted(call[0].reals(), Direction::Ascending, Yield::Values);
  const double last = call[0].size() - 1;
  Value result = call[1];
  for (Real& p : result.mutable_reals()) {
    const Real below = floor(p * last);
    const Real fraction = p * last - below;
    const Real low = pick(below, ordered);
    const Real high = pick(fmin(below + 1, last), ordered);
    p = select(fraction, (1 - fraction) * low + fraction * high, low);
  }
  return result;
}

}  // namespace

void add_sorting(Registry& registry) {
  constexpr std::string_view kValues = "T => T for T in array[] int|array[] real|vector|row_vector";
  constexpr std::string_view kPositions = "array[] int|array[] real|vector|row_vector => array[] int";
  registry.add("sort_asc", kValues, sorter(Direction::Ascending, Yield::Values));
  registry.add("sort_desc", kValues, sorter(Direction::Descending, Yield::Values));
  registry.add("sort_indices_asc", kPositions, sorter(Direction::Ascending, Yield::Positions));
  registry.add("sort_indices_desc", kPositions, sorter(Direction::Descending, Yield::Positions));
  registry.add("rank", "array[] int|array[] real|vector|row_vector, int => int", rank);
  registry.add("quantile", "array[] real|vector|row_vector, T => T for T in real|array[] real", quantile);
}

}  // namespace stanc
