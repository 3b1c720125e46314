#include "algebra/pair_table.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "algebra/wide_pack.hpp"
#include "graph/block.hpp"
#include "math/special.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

constexpr std::size_t kTile = 128;

/// The inputs are the parameters, and then kTile gaps in each dimension.
Tape tape_for_tile(const GapFormula& formula, std::size_t parameter_count, std::size_t dimension) {
  const auto tile = [&](Reals inputs) {
    std::vector<Real> results, gap(dimension);
    for (std::size_t pair = 0; pair < kTile; ++pair) {
      for (std::size_t k = 0; k < dimension; ++k) gap[k] = inputs[parameter_count + k * kTile + pair];
      results.push_back(formula(inputs.first(parameter_count), gap));
    }
    return results;
  };
  return {record(parameter_count + dimension * kTile, tile),
          TapeMode::Pullback,
          {.differentiated_inputs = parameter_count}};
}

/// From the parameters, and then the points one dimension after another, to a packed triangle.
class PairTable final : public CopyableBlock<PairTable> {
 public:
  PairTable(std::string name, const GapFormula& formula, std::size_t parameter_count,
            const RealMatrix& points)
      : name_(std::move(name)),
        parameter_count_(parameter_count),
        size_(points.rows()),
        dimension_(points.cols()),
        workspace_(tape_for_tile(formula, parameter_count, dimension_)),
        tile_inputs_(parameter_count + dimension_ * kTile),
        tile_(kTile),
        slopes_(parameter_count) {}

  std::string name() const override { return fmt::format("{} of {}x{} points", name_, size_, dimension_); }
  bool mergeable() const override { return true; }
  double cost() const override { return 2.0 * static_cast<double>(size_ * size_); }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    for_each_tile(inputs, [&](std::size_t first, std::size_t count) {
      std::copy_n(tile_.begin(), count, &outputs[first]);
    });
  }

  void reverse(Doubles inputs, Doubles, Doubles adjoints, MutableDoubles result) override {
    for_each_tile(inputs, [&](std::size_t first, std::size_t count) {
      std::fill(std::copy_n(&adjoints[first], count, tile_.begin()), tile_.end(), 0.0);
      workspace_.reverse(tile_, slopes_);
      for (std::size_t k = 0; k < parameter_count_; ++k) result[k] += slopes_[k];
    });
  }

 private:
  /// Calls visit(first, count) for each stretch of the triangle, with its values in tile_.
  template <class Visit>
  void for_each_tile(Doubles inputs, const Visit& visit) {
    std::copy_n(inputs.begin(), parameter_count_, tile_inputs_.begin());
    std::size_t first = 0;
    for (std::size_t j = 0; j < size_; ++j) {
      for (std::size_t i = j, count = 0; i < size_; i += count, first += count) {
        count = std::min(kTile, size_ - i);
        for (std::size_t k = 0; k < dimension_; ++k) {
          const double* const points = &inputs[parameter_count_ + k * size_];
          double* const gaps = &tile_inputs_[parameter_count_ + k * kTile];
          const double origin = points[j];
          simd::for_each_pack(0, static_cast<int>(count), [&](int pair, auto lanes) {
            lanes.store(gaps + pair, lanes.load(points + i + pair) - origin);
          });
          std::fill(gaps + count, gaps + kTile, 0.0);
        }
        if (!workspace_.forward(tile_inputs_, tile_)) std::ranges::fill(tile_, kNaN);
        visit(first, count);
      }
    }
  }

  std::string name_;
  std::size_t parameter_count_, size_, dimension_;
  Workspace workspace_;
  std::vector<double> tile_inputs_, tile_, slopes_;
};

}  // namespace

RealMatrix tabulate_gaps(const std::string& name, const GapFormula& formula, Reals parameters,
                         const RealMatrix& points) {
  return unpack_symmetric(
      points.rows(),
      call(std::make_unique<PairTable>(name, formula, parameters.size(), points),
           concatenated(parameters, transposed(points).reals()), triangle_size(points.rows())));
}

}  // namespace stanc
