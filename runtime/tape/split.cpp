#include "tape/split.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "tape/cost.hpp"

namespace stanc {
namespace {

/// Handing a part to another thread takes a microsecond or two.
constexpr double kLeastPartCost = 4000;
constexpr double kMostParts = 256;
/// Of clearing one total and adding it to another.
constexpr double kTotalCost = 0.5;

/// Numbers a set of cells in their order, so that neighbours stay neighbours.
class CellNumbers {
 public:
  explicit CellNumbers(Cell memory_size) : numbers_(memory_size, kNone) {}

  void add(Cell cell) {
    if (std::exchange(numbers_[cell], 0) == kNone) cells_.push_back(cell);
  }
  std::uint32_t size() const { return static_cast<std::uint32_t>(cells_.size()); }
  std::uint32_t operator[](Cell cell) const { return numbers_[cell]; }

  /// Ends the adding, and returns where each number belongs.
  std::vector<CellList::Run> number() {
    std::ranges::sort(cells_);
    std::vector<CellList::Run> runs;
    for (std::uint32_t position = 0; position < size(); ++position) {
      numbers_[cells_[position]] = position;
      append_cell(runs, position, cells_[position]);
    }
    return runs;
  }

  void clear() {
    for (const Cell cell : cells_) numbers_[cell] = kNone;
    cells_.clear();
  }

 private:
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};

  std::vector<std::uint32_t> numbers_;
  std::vector<Cell> cells_;
};

bool is_sum_of_logs(const Substep& substep) {
  return substep.kind == Substep::Kind::SumLog || substep.kind == Substep::Kind::SumLog1p;
}

/// Visits each cell that the loop's lanes add to together.
template <class Visit>
void for_each_total(Loop& loop, Visit visit) {
  for (Substep& substep : loop.substeps) {
    if (is_sum_of_logs(substep)) visit(substep.result.offset);
    if (substep.kind != Substep::Kind::Gather) std::ranges::for_each(substep.cells, visit);
    for (Instruction& instruction : substep.code) {
      if (instruction.kind == Instruction::Kind::Accumulate && instruction.address.space == Space::Scalar)
        visit(instruction.address.offset);
    }
  }
}

/// As the adjoints of x[n] and x[n - 1] do. Neighbouring parts would then write the same cell.
bool has_overlapping_columns(const Loop& loop) {
  std::vector<Cell> written;
  for_each_column(loop, [&](Cell cell, bool is_written) { is_written ? written.push_back(cell) : void(); });
  std::ranges::sort(written);
  return std::ranges::adjacent_find(written, [&](Cell a, Cell b) { return a != b && b - a < loop.lanes; }) !=
         written.end();
}

class Splitter {
 public:
  Splitter(TapeProgram& program, Splitting splitting)
      : program_(program), splitting_(splitting), totals_(program.memory_size) {}

  void split() {
    std::vector<std::pair<Step*, Extent>> chosen;
    std::map<Extent, std::uint32_t> part_sizes;
    for (Step& step : program_.forward) {
      if (step.kind == Step::Kind::Block || step.kind == Step::Kind::BlockReverse) continue;
      const auto [extent, part_size] = plan(step);
      if (part_size >= extent.items) continue;
      chosen.emplace_back(&step, extent);
      part_sizes[extent] = std::max(part_sizes[extent], part_size);
    }
    for (const auto& [step, extent] : chosen) {
      step->split = std::make_shared<Split>(Split{extent.items, part_sizes[extent]});
      if (step->kind == Step::Kind::Loop) redirect_scalars(program_.loops[step->index], *step->split);
      if (step->kind == Step::Kind::DenseReverse)
        total_adjoints(program_.dense_steps[step->index], *step->split);
    }
    join_blocks();
  }

 private:
  struct Extent {
    std::uint32_t items;
    /// Parts are multiples of this.
    std::uint32_t granule;

    auto operator<=>(const Extent&) const = default;
  };

  /// Totals may add 2% to the cost, or 10% for the first 8 parts.
  std::uint32_t part_size(Extent extent, double cost, std::uint32_t totals) const {
    const double affordable = cost / (kTotalCost * (totals + 1));
    const double parts = splitting_ == Splitting::Always
                             ? kMostParts
                             : std::min({kMostParts, cost / kLeastPartCost,
                                         std::max(0.02 * affordable, std::min(0.1 * affordable, 8.0))});
    if (parts < 2) return extent.items;
    // Halves of halves stay equal.
    const double granules = std::ceil(1.0 * extent.items / extent.granule);
    return extent.granule *
           static_cast<std::uint32_t>(std::ceil(granules / std::exp2(std::floor(std::log2(parts)))));
  }

  std::pair<Extent, std::uint32_t> plan(const Step& step) {
    const auto extent_of = [](std::uint32_t items, std::uint32_t granule) {
      return Extent{items, items >= kFewestAlignedItems ? kWidestTile : granule};
    };
    if (step.kind != Step::Kind::Loop) {
      const DenseStep& dense = program_.dense_steps[step.index];
      const Extent extent = extent_of(dense.rows, DenseMatrix::kRowsTogether);
      return {extent, part_size(extent, cost_of(dense) / 2, dense.inputs.size)};
    }
    Loop& loop = program_.loops[step.index];
    const Extent extent = extent_of(loop.lanes, loop.tile);
    if (loop.lanes <= loop.tile || has_overlapping_columns(loop)) return {extent, loop.lanes};
    find_totals(loop);
    return {extent, part_size(extent, cost_of(loop), totals_.size())};
  }

  void find_totals(Loop& loop) {
    totals_.clear();
    for_each_total(loop, [&](Cell cell) { totals_.add(cell); });
  }

  void redirect_scalars(Loop& loop, Split& split) {
    find_totals(loop);
    split.totals = totals_.number();
    split.total_count = totals_.size();
    for (Substep& substep : loop.substeps) {
      if (is_sum_of_logs(substep)) split.cleared.push_back(substep.result.offset);
      for (auto& [kind, op, arity, role, operands, address, function] : substep.code) {
        if (kind != Instruction::Kind::Load || address.space != Space::Scalar) continue;
        const auto place = static_cast<std::uint32_t>(split.total_count + split.copied.size());
        split.copied.push_back(std::exchange(address.offset, place));
      }
    }
    for_each_total(loop, [&](Cell& cell) { cell = totals_[cell]; });
  }

  void total_adjoints(const DenseStep& dense, Split& split) const {
    split.total_count = dense.inputs.size;
    split.totals = dense.inputs.runs;
    for (CellList::Run& run : split.totals) run.cell = program_.adjoint(run.cell);
  }

  /// The blocks of one stage do not depend on each other.
  bool runs_beside(const Step& step, const Step& first) const {
    if (step.kind != Step::Kind::Block) return false;
    const BlockStep& block = program_.block_steps[step.index];
    return !block.block->has_effects() && block.stage == program_.block_steps[first.index].stage;
  }

  /// Returns the split of the reverse step, which is null if the blocks are not worth splitting.
  std::shared_ptr<Split> split_blocks(std::span<const Step> steps) {
    if (steps.size() < 2) return nullptr;
    Split split{static_cast<std::uint32_t>(steps.size())};
    double cost = 0;
    double longest = 0;
    totals_.clear();
    for (const Step& step : steps) {
      const BlockStep& block = program_.block_steps[step.index];
      split.blocks.push_back(step.index);
      cost += cost_of(block);
      longest = std::max(longest, cost_of(block));
      for (const CellList::Run& run : block.inputs.runs) {
        for (Cell cell = run.cell; cell < run.cell + run.length; ++cell) totals_.add(program_.adjoint(cell));
      }
    }
    // Nothing ends sooner than the longest block does.
    split.part_size = part_size({split.items, 1}, std::min(cost, 2 * (cost - longest)), totals_.size());
    if (split.part_size >= split.items) return nullptr;
    split.totals = totals_.number();
    split.total_count = totals_.size();
    for (const std::uint32_t index : split.blocks) {
      for (CellList::Run& run : split.block_totals.emplace_back(program_.block_steps[index].inputs.runs))
        run.cell = totals_[program_.adjoint(run.cell)];
    }
    return std::make_shared<Split>(std::move(split));
  }

  /// Makes one step of each run of costly, independent blocks, and one of their reverse steps.
  void join_blocks() {
    std::vector<std::shared_ptr<Split>> reverse_of(program_.block_steps.size());
    std::vector<Step> joined;
    const auto join = [&](const Step& step, const std::shared_ptr<Split>& split) {
      if (joined.empty() || joined.back().split != split)
        joined.push_back({step.kind, step.index, {}, split});
      joined.back().sites.insert(joined.back().sites.end(), step.sites.begin(), step.sites.end());
    };
    for (auto step = program_.forward.begin(), end = step; step != program_.forward.end(); step = end) {
      end = std::find_if_not(step, program_.forward.end(),
                             [&](const Step& next) { return runs_beside(next, *step); });
      end = std::max(end, step + 1);
      if (step->kind == Step::Kind::BlockReverse && reverse_of[step->index]) {
        join(*step, reverse_of[step->index]);
      } else if (const std::shared_ptr<Split> reverse = split_blocks({step, end})) {
        const auto forward = std::make_shared<Split>(
            Split{.items = reverse->items, .part_size = reverse->part_size, .blocks = reverse->blocks});
        for (; step != end; ++step) {
          join(*step, forward);
          reverse_of[step->index] = reverse;
        }
      } else {
        std::move(step, end, std::back_inserter(joined));
      }
    }
    program_.forward = std::move(joined);
  }

  TapeProgram& program_;
  Splitting splitting_;
  CellNumbers totals_;
};

}  // namespace

void split_large_steps(TapeProgram& program, Splitting splitting) {
  if (splitting == Splitting::Never) return;
  if (splitting == Splitting::Always || cost_of(program) >= 2 * kLeastPartCost)
    Splitter(program, splitting).split();
}

}  // namespace stanc
