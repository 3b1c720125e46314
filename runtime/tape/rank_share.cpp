// Every rank runs the steps that are not split, and its own parts of those that are.
#include <map>
#include <tuple>
#include <utility>

#include "parallel/ranks.hpp"
#include "tape/split.hpp"

namespace stanc {
namespace {

/// Finds the columns that only steps with the very same parts use. No rank needs another's lanes of these.
class ColumnUses {
 public:
  explicit ColumnUses(const TapeProgram& program) : program_(program), users_(program.memory_size, kNobody) {
    use_whole(program.adjoint(0), program.differentiated_inputs);
    for (const Step& step : program.forward) {
      if (step.split) {
        for (const CellList::Run& run : step.split->totals) use_whole(run.cell, run.length);
        for (const Cell cell : step.split->copied) use_whole(cell, 1);
      }
      if (step.kind == Step::Kind::Loop) add(program.loops[step.index], step.split.get());
      if (step.kind == Step::Kind::Dense || step.kind == Step::Kind::DenseReverse) {
        const DenseStep& dense = program.dense_steps[step.index];
        use_whole(dense.inputs);
        for (const Cell first : {dense.outputs, program.adjoint(dense.outputs)})
          use_column(first, dense.rows, step.split.get());
      }
    }
    for (const BlockStep& block : program.block_steps) {
      use_whole(block.inputs);
      use_whole(program.adjoint(block.outputs), block.output_count);
      if (block.guard) use_whole(*block.guard, 1);
    }
  }

  bool is_private(Cell first, std::uint32_t length) const {
    return std::ranges::count(std::span(users_).subspan(first, length), kAnybody) == 0;
  }

 private:
  static constexpr std::uint32_t kNobody = 0;
  static constexpr std::uint32_t kAnybody = 1;

  void use_whole(Cell first, std::size_t length) { std::fill_n(users_.begin() + first, length, kAnybody); }
  void use_whole(const CellList& list) {
    for (const CellList::Run& run : list.runs) {
      use_whole(run.cell, run.length);
      use_whole(program_.adjoint(run.cell), run.length);
    }
  }

  void use_column(Cell first, std::uint32_t length, const Split* split) {
    if (split == nullptr) return use_whole(first, length);
    const auto fresh = static_cast<std::uint32_t>(kAnybody + 1 + columns_.size());
    const auto [column, is_new] = columns_.try_emplace({first, length, split->part_size}, fresh);
    if (!is_new) return;
    for (std::uint32_t& user : std::span(users_).subspan(first, length))
      user = user == kNobody ? fresh : kAnybody;
  }

  void add(const Loop& loop, const Split* split) {
    for_each_column(loop, [&](Cell first, bool /*is_written*/) { use_column(first, loop.lanes, split); });
    for (const Substep& substep : loop.substeps) {
      // A split loop's scalars and scattered cells are its part's own.
      if (split != nullptr && substep.kind != Substep::Kind::Gather) continue;
      for (const Cell cell : substep.cells) use_whole(cell, 1);
      for (const Instruction& instruction : substep.code) {
        if (instruction.kind == Instruction::Kind::Load && instruction.address.space == Space::Scalar)
          use_whole(instruction.address.offset, 1);
      }
    }
  }

  const TapeProgram& program_;
  /// For each cell.
  std::vector<std::uint32_t> users_;
  /// By first cell, length and part size.
  std::map<std::tuple<Cell, std::uint32_t, std::uint32_t>, std::uint32_t> columns_;
};

struct Items {
  std::uint32_t first;
  std::uint32_t end;
};

Items items_of(const Split& split, int rank, int ranks) {
  return {split.first_item(split.first_part(rank, ranks)),
          split.first_item(split.first_part(rank + 1, ranks))};
}

void plan_publishing(const TapeProgram& program, const ColumnUses& uses, const Step& step, int ranks) {
  Split& split = *step.split;
  std::vector<Cell> columns;
  const auto write = [&](Cell first, bool is_written) {
    if (is_written && std::ranges::count(columns, first) == 0 && !uses.is_private(first, split.items))
      columns.push_back(first);
  };
  if (step.kind == Step::Kind::Loop) for_each_column(program.loops[step.index], write);
  if (step.kind == Step::Kind::Dense) write(program.dense_steps[step.index].outputs, true);

  for (int rank = 0; rank < ranks; ++rank) {
    CellList& list = split.published.emplace_back();
    const auto publish = [&](Cell cell, std::uint32_t length) {
      list.runs.push_back({std::exchange(list.size, list.size + length), cell, length});
    };
    const auto [first, end] = items_of(split, rank, ranks);
    for (const Cell column : columns) publish(column + first, end - first);
    for (std::uint32_t item = first; step.kind == Step::Kind::Block && item < end; ++item) {
      const BlockStep& block = program.block_steps[split.blocks[item]];
      publish(block.outputs, block.output_count);
    }
  }
}

template <class T>
std::vector<T> slice(const std::vector<T>& all, std::size_t first, std::size_t end) {
  return {all.data() + first, all.data() + end};
}

/// A kernel's forward and reverse loops share their constants. The key is the whole and the tiles kept.
using Slices = std::map<std::tuple<std::shared_ptr<const std::vector<double>>, std::size_t, std::size_t>,
                        std::shared_ptr<const std::vector<double>>>;

void keep_lanes(Loop& loop, Items lanes, Slices& slices) {
  loop.first_kept_lane = lanes.first;
  for (Substep& substep : loop.substeps) {
    if (!substep.cells.empty()) substep.cells = slice(substep.cells, lanes.first, lanes.end);
  }
  const auto place = [&](std::uint32_t lane) {
    return (lane + loop.tile - 1) / loop.tile * loop.constants_per_tile;
  };
  auto& kept = slices[{loop.constant_columns, place(lanes.first), place(lanes.end)}];
  if (!kept) {
    kept = std::make_shared<const std::vector<double>>(
        slice(*loop.constant_columns, place(lanes.first), place(lanes.end)));
  }
  loop.constant_columns = kept;
}

}  // namespace

void keep_share(TapeProgram& program, Ranks& ranks) {
  if (ranks.size() == 1 ||
      std::ranges::none_of(program.forward, [](const Step& step) { return !!step.split; }))
    return;
  program.ranks = &ranks;
  const ColumnUses uses(program);
  Slices slices;
  for (const Step& step : program.forward) {
    if (!step.split) continue;
    plan_publishing(program, uses, step, ranks.size());
    const Items own = items_of(*step.split, ranks.rank(), ranks.size());
    if (step.kind == Step::Kind::Loop) keep_lanes(program.loops[step.index], own, slices);
    if (step.kind == Step::Kind::Dense) program.dense_steps[step.index].matrix.keep_rows(own.first, own.end);
  }
}

}  // namespace stanc
