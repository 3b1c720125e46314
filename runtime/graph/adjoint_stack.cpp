#include "graph/adjoint_stack.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <new>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "graph/bulk.hpp"
#include "graph/errors.hpp"
#include "graph/lane_math.hpp"
#include "graph/stack_runs.hpp"

namespace stanc {
namespace {

/// One variable, whose slopes in successive variables are the values of others.
class WeightedRun : public AdjointStack::Step {
 public:
  WeightedRun(NodeId operands, NodeId slopes, std::size_t length)
      : operands_(operands), slopes_(slopes), length_(length) {}

  void reverse(NodeId first, const double* values, double* adjoints) override {
    const double adjoint = adjoints[first];
    for (std::size_t k = 0; k < length_; k += simd::kWidth) {
      const simd::Pack slope = simd::load(values + slopes_ + k);
      simd::store(adjoints + operands_ + k,
                  simd::load(adjoints + operands_ + k) + (slope == 0 ? slope : adjoint * slope));
    }
  }

 private:
  NodeId operands_, slopes_;
  std::size_t length_;
};

class FoldedStep : public AdjointStack::Step {
 public:
  explicit FoldedStep(std::vector<double> slopes) : slopes_(std::move(slopes)) {}

  void reverse(NodeId first, const double* /*values*/, double* adjoints) override {
    for (std::size_t k = 0; k < slopes_.size(); ++k)
      adjoints[k] += derivative_product(adjoints[first], slopes_[k]);
  }

 private:
  std::vector<double> slopes_;
};

class BlockStep : public AdjointStack::Step {
 public:
  /// `spare` is memory that the steps of a stack take turns to use.
  BlockStep(std::unique_ptr<Block> block, Reals inputs, std::vector<double> input_values,
            std::size_t output_count, std::vector<double>& spare)
      : block_(std::move(block)),
        input_values_(std::move(input_values)),
        output_count_(output_count),
        spare_(spare) {
    while (!inputs.empty() && inputs.back().is_constant()) inputs = inputs.first(inputs.size() - 1);
    while (leading_constants_ < inputs.size() && inputs[leading_constants_].is_constant())
      ++leading_constants_;
    operands_.resize(inputs.size() - leading_constants_);
    std::ranges::transform(inputs.subspan(leading_constants_), operands_.begin(),
                           [](Real x) { return AdjointStack::id_of(x); });
  }

  void reverse(NodeId first, const double* values, double* adjoints) override {
    std::vector<double> input_adjoints = std::move(spare_);
    input_adjoints.clear();
    input_adjoints.resize(input_values_.size());
    block_->reverse(input_values_, {values + first, output_count_}, {adjoints + first, output_count_},
                    input_adjoints);
    for (std::size_t k = 0; k < operands_.size(); ++k)
      adjoints[operands_[k]] += input_adjoints[leading_constants_ + k];
    spare_ = std::move(input_adjoints);
  }

 private:
  std::unique_ptr<Block> block_;
  std::vector<double> input_values_;
  std::size_t leading_constants_ = 0;
  /// Of the inputs from the first variable to the last.
  std::vector<NodeId> operands_;
  std::size_t output_count_;
  std::vector<double>& spare_;
};

/// realloc moves a large array's pages without copying them, and what is never written takes no memory.
template <class T>
void grow(T*& array, std::size_t& capacity, std::size_t needed) {
  if (needed <= capacity) return;
  const std::size_t wanted = needed + needed / 2;
  void* const grown = std::realloc(array, wanted * sizeof(T));
  if (grown == nullptr) throw std::bad_alloc();
  array = static_cast<T*>(grown);
  capacity = wanted;
}

/// Of all stacks, since each chain of a program whose loop never ends would fill one.
std::atomic<std::size_t> bytes_in_use = 0;

void check_memory(std::size_t variables, std::size_t partials, std::size_t& counted_bytes) {
  static const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const std::size_t bytes = 2 * sizeof(double) * variables + sizeof(AdjointStack::Partial) * partials;
  const std::size_t all = bytes_in_use += bytes - std::exchange(counted_bytes, bytes);
  // The arrays may grow by half before the next check.
  if (all <= memory / 2 && variables < AdjointStack::kFirst / 2) return;
  throw EvaluationError(fmt::format(
      "gradients have taken {} GB, and are not done; does a loop on parameters never end?", all >> 30));
}

}  // namespace

AdjointStack::~AdjointStack() {
  bytes_in_use -= counted_bytes_;
  std::free(top_.values);
  std::free(top_.first);
}

void AdjointStack::clear() {
  top_.size = 0;
  top_.next = top_.first;
  stretches_.clear();
  const double nothing = 0;
  add_variables({&nothing, 1});
}

void AdjointStack::reserve(std::size_t variables, std::size_t partials) {
  const auto used = static_cast<std::size_t>(top_.next - top_.first);
  if (top_.size + variables + 2 * kSpare > value_capacity_ ||
      used + partials + 2 * kSpare > partial_capacity_) {
    check_memory(top_.size + variables, used + partials, counted_bytes_);
    grow(top_.values, value_capacity_, top_.size + variables + 2 * kSpare);
    grow(top_.first, partial_capacity_, used + partials + 2 * kSpare);
    top_.next = top_.first + used;
  }
  // Each pushed variable has a partial, so one limit serves both arrays.
  top_.limit =
      top_.next + std::min(value_capacity_ - top_.size - variables, partial_capacity_ - used) - kSpare;
}

NodeId AdjointStack::add_unset_variables(std::size_t count) {
  reserve(count, 0);
  const auto first = static_cast<NodeId>(top_.size);
  top_.size += count;
  stretches_.push_back({first, static_cast<NodeId>(top_.size), nullptr});
  return first;
}

NodeId AdjointStack::add_variables(Doubles values, std::unique_ptr<Step> step) {
  const NodeId first = add_unset_variables(values.size());
  std::copy_n(values.data(), values.size(), top_.values + first);
  stretches_.back().step = std::move(step);
  return first;
}

Real AdjointStack::push_copy(Real x) {
  return push(value(x), 1, [&](const auto& add) { add(Real::of_node(id_of(x)), 1); });
}

Real AdjointStack::apply(const Primitive& function, Reals arguments) {
  if (function.partial == nullptr) throw EvaluationError(fmt::format("{} has no derivative", function.name));
  std::array<Real, kMaxPrimitiveArity> storage;
  std::ranges::transform(arguments, storage.begin(), [&](Real x) { return value(x); });
  const Reals values(storage.data(), arguments.size());
  const double result = function.evaluate(as_doubles(values).data());
  return push(result, arguments.size(), [&](const auto& add) {
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (!arguments[k].is_constant()) add(arguments[k], function.partial(k, values, result).constant());
    }
  });
}

Real AdjointStack::sum(Reals terms) {
  double total = 0;
  for (const Real term : terms) total += value(term);
  return push(total, terms.size(), [&](const auto& add) {
    for (const Real term : terms) add(term, 1);
  });
}

Real AdjointStack::dot(Reals a, Reals b) {
  double total = 0;
  for (std::size_t k = 0; k < a.size(); ++k) total += value(a[k]) * value(b[k]);
  return push(total, 2 * a.size(), [&](const auto& add) {
    for (std::size_t k = 0; k < a.size(); ++k) {
      add(a[k], value(b[k]));
      add(b[k], value(a[k]));
    }
  });
}

Real AdjointStack::log_sum_exp(Reals terms) {
  // The weights are kept as variables that nothing reads, and one more stands for the terms that they weigh.
  const NodeId kept = add_unset_variables(terms.size());
  double* const weights = top_.values + kept;
  std::size_t successive = 0;
  for_each_run(
      terms,
      [&](std::size_t position, NodeId first, std::size_t length) {
        if (position == 0) successive = length;
        std::copy_n(top_.values + first, length, weights + position);
      },
      [&](std::size_t k) { weights[k] = value(terms[k]); });
  const Doubles all(weights, terms.size());
  const double shift = std::clamp(bulk::largest(all), -DBL_MAX, DBL_MAX);
#pragma omp simd
  for (std::size_t k = 0; k < all.size(); ++k) weights[k] -= shift;
  lanes::exp(&weights, weights, all.size());
  const double total = bulk::regrouped_sum(all);
  const double share = total == 0 ? 0 : 1 / total;
  const double nothing = 0;
  const NodeId head =
      add_variables({&nothing, 1}, std::make_unique<WeightedRun>(id_of(terms.front()), kept, successive));
  return push(shift + std::log(total), 1 + terms.size() - successive, [&](const auto& add) {
    add(Real::of_node(head), share);
    for (std::size_t k = successive; k < terms.size(); ++k) add(terms[k], top_.values[kept + k] * share);
  });
}

std::vector<Real> AdjointStack::call(std::unique_ptr<Block> block, Reals inputs, std::size_t output_count,
                                     Effects effects) {
  std::vector<double> values(inputs.size());
  std::ranges::transform(inputs, values.begin(), [&](Real x) { return value(x); });
  std::vector<Real> outputs(output_count);
  const MutableDoubles results(reinterpret_cast<double*>(outputs.data()), output_count);
  block->forward(values, results, effects);
  if (!block->differentiable()) return outputs;
  NodeId id = add_variables(results, std::make_unique<BlockStep>(std::move(block), inputs, std::move(values),
                                                                 output_count, scratch_));
  for (Real& output : outputs) output = Real::of_node(id++);
  return outputs;
}

void AdjointStack::sweep_down_to(const Mark& mark, double* adjoints) {
  const Partial* partial = top_.next;
  auto id = static_cast<NodeId>(top_.size);
  const auto pop_down_to = [&](std::size_t end) {
    // One flat loop, since a branch on each variable's last partial would often be mispredicted.
    while (id > end) {
      const auto [slope, operand] = *--partial;
      const double adjoint = adjoints[id - 1];
      double change = adjoint * slope;
      if (std::isnan(change)) [[unlikely]]
        change = derivative_product(adjoint, slope);
      adjoints[operand & ~kFirst] += change;
      id -= operand / kFirst;
    }
  };
  for (std::size_t k = stretches_.size(); k-- > mark.stretches;) {
    const auto& [first, end, step] = stretches_[k];
    pop_down_to(end);
    id = first;
    if (step && std::any_of(adjoints + first, adjoints + end, [](double x) { return x != 0; }))
      step->reverse(first, top_.values, adjoints);
  }
  pop_down_to(mark.variables);
}

Doubles AdjointStack::sweep(Reals outputs, Doubles output_adjoints) {
  adjoints_.assign(top_.size, 0);
  add_to_adjoints(outputs, 1, output_adjoints.data(), adjoints_.data());
  sweep_down_to({}, adjoints_.data());
  return adjoints_;
}

void AdjointStack::fold(const Mark& mark, Real term, std::vector<double>& slopes) {
  slopes.resize(top_.size);
  slopes[id_of(term)] += 1;
  sweep_down_to(mark, slopes.data());
  slopes.resize(mark.variables);
  top_.size = mark.variables;
  top_.next = top_.first + mark.partials;
  stretches_.resize(mark.stretches);
  reserve(0, 0);
}

Real AdjointStack::push_folded(double value, std::vector<double> slopes) {
  return Real::of_node(add_variables({&value, 1}, std::make_unique<FoldedStep>(std::move(slopes))));
}

}  // namespace stanc
