// Sorting, ranks and quantiles. The order is found afresh at each evaluation, so the tape stays static.
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include <boost/sort/pdqsort/pdqsort.hpp>

#include "containers/containers.hpp"
#include "containers/elements.hpp"
#include "graph/block.hpp"
#include "graph/bulk.hpp"
#include "graph/checks.hpp"

namespace stanc {
namespace {

enum class Direction : std::int8_t { Ascending = 1, Descending = -1 };
enum class Yield : bool { Values, Positions };

/// An element as ints, which compare without branches.
struct SortKey {
  SortKey() = default;
  SortKey(double x, std::size_t position) : position(position) {
    // Adding 0 makes -0 a tie with 0.
    const auto bits = std::bit_cast<std::int64_t>(x + 0.0);
    constexpr std::int64_t kMagnitude = std::numeric_limits<std::int64_t>::max();
    value = std::isnan(x) ? kMagnitude : bits < 0 ? bits ^ kMagnitude : bits;
  }
  bool operator<(const SortKey& other) const {
    return value - (position < other.position ? 1 : 0) < other.value;
  }

  std::int64_t value = 0;
  std::size_t position = 0;
};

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
    const double sign = static_cast<int>(direction_);
    deal_into_buckets(inputs, sign);
    // Most buckets hold one or two, and then one insertion sort finishes all of them.
    constexpr std::uint32_t kMostInserted = 16;
    for (std::size_t bucket = 0, start = 0; bucket < ends_.size(); start = ends_[bucket++]) {
      if (ends_[bucket] - start > kMostInserted)
        boost::sort::pdqsort_branchless(order_.data() + start, order_.data() + ends_[bucket]);
    }
    for (std::size_t i = 1; i < order_.size(); ++i) {
      const SortKey key = order_[i];
      std::size_t place = i;
      for (; place > 0 && key < order_[place - 1]; --place) order_[place] = order_[place - 1];
      order_[place] = key;
    }
    for (std::size_t i = 0; i < order_.size(); ++i) {
      const std::size_t position = order_[i].position;
      outputs[i] = yield_ == Yield::Values ? inputs[position] : static_cast<double>(position + 1);
    }
  }

  void reverse(Doubles /*inputs*/, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    for (std::size_t i = 0; i < order_.size(); ++i) input_adjoints[order_[i].position] += output_adjoints[i];
  }

 private:
  /// Of equal widths, twice as many as the elements. Rounding keeps the order between buckets, and whatever
  /// has no place on that scale goes to the last.
  void deal_into_buckets(Doubles inputs, double sign) {
    const double least = sign > 0 ? bulk::smallest(inputs) : -bulk::largest(inputs);
    const double scale =
        2 * static_cast<double>(inputs.size()) / (bulk::largest(inputs) - bulk::smallest(inputs));
    const bool is_spread = std::isnormal(scale);
    ends_.assign(is_spread ? 2 * inputs.size() + 2 : 2, 0);
    const auto last = static_cast<double>(ends_.size() - 2);
    const auto bucket_of = [&](double x) {
      const double place = (sign * x - least) * scale;
      return static_cast<std::size_t>(is_spread && place < last ? place : last);
    };
    for (const double x : inputs) ++ends_[bucket_of(x) + 1];
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      order_[ends_[bucket_of(inputs[i])]++] = {sign * inputs[i], i};
  }

  Direction direction_;
  Yield yield_;
  std::vector<SortKey> order_;
  std::vector<std::uint32_t> ends_;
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
class Rank final : public CopyableBlock<Rank> {
 public:
  explicit Rank(int position) : position_(position) {}

  std::string name() const override { return "rank of element " + std::to_string(position_ + 1); }
  bool mergeable() const override { return true; }
  bool differentiable() const override { return false; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& /*effects*/) override {
    outputs[0] = bulk::fold(inputs, 0, std::plus(),
                            [chosen = inputs[position_]](double x) { return x < chosen ? 1.0 : 0.0; });
  }

 private:
  int position_;
};

Value rank(const Call& given) {
  const int position = checked_start(decide_int(given[1].scalar()), 1, given[0].size(), "element");
  return Value::integer(call(std::make_unique<Rank>(position), given[0].reals(), 1).front());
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

Prepared prepare_rank(const Value& elements) {
  const Doubles values = as_doubles(elements.reals());
  const std::vector<Real> order = sorted(elements.reals(), Direction::Ascending, Yield::Positions);
  const auto position = [&](std::size_t k) { return static_cast<std::size_t>(order[k].constant()) - 1; };
  // Ties share the first one's rank, and nothing is less than NaN.
  std::vector<double> ranks(values.size());
  for (std::size_t k = 1; k < order.size() && !std::isnan(values[position(k)]); ++k)
    ranks[position(k)] =
        values[position(k)] == values[position(k - 1)] ? ranks[position(k - 1)] : static_cast<double>(k);
  return [ranks = std::move(ranks)](Reals others) -> Real {
    return ranks[checked_start(decide_int(others[0]), 1, static_cast<int>(ranks.size()), "element")];
  };
}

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
