// A compiled tape: steps over one array of doubles, which each workspace has its own copy of.
//
// The words of this folder, from the graph down:
//   pass     rewrites the graph (passes/).
//   batch    nodes of one shape that are computed side by side, each in a lane (schedule.hpp).
//   kernel   the batches that share one loop over their lanes, as a graph for one lane (kernel.hpp).
//   sweep    the way forward to the results, or the way in reverse to the derivatives.
//   step     a loop, a matrix product or a block. A tape runs its steps in order.
//   tile     as many of a loop's lanes as fit the cache. A part is whole tiles for one thread (split.hpp).
//   substep  what a loop does to a whole tile at once: either code, which is instructions, or something of
//            the library's, such as exp or a gather.
//   cell     one double of a workspace. A column is a cell for each lane.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "graph/block.hpp"
#include "graph/op.hpp"
#include "graph/recording.hpp"
#include "tape/cell_pattern.hpp"
#include "tape/dense.hpp"
#include "tape/tape.hpp"

namespace stanc {

/// Tiles and long columns begin at multiples of this, so that no vector register straddles two cache lines.
inline constexpr std::uint32_t kCacheLine = 8;

constexpr std::size_t round_up(std::size_t count, std::size_t step) {
  return (count + step - 1) / step * step;
}

enum class Space : std::uint8_t {
  /// One cell, the same for every lane.
  Scalar,
  /// Consecutive cells, one for each lane.
  Column,
  /// A column that lasts for one tile only.
  Scratch,
  Constant,
  ConstantColumn,
};
inline constexpr std::size_t kSpaceCount = 5;

struct Address {
  Space space = Space::Scalar;
  std::uint32_t offset = 0;

  bool is_uniform() const { return space == Space::Scalar || space == Space::Constant; }
};

/// In static single assignment: an instruction's result is known by its position in the substep.
struct Instruction {
  enum class Kind : std::uint8_t {
    Load,
    /// An operation for which is_instruction() holds.
    Compute,
    /// Only in scalar code.
    Call,
    Store,
    /// Adds each lane to its own cell of a column, or all lanes to one scalar.
    Accumulate,
  };
  enum class Role : std::uint8_t {
    Free,
    /// A sum into which no product may be fused.
    AsWritten,
    /// Part of a derivative: see Products.
    Derivative,
  };
  Kind kind;
  Op op = Op::Add;
  std::uint8_t arity = 0;
  Role role = Role::Free;
  /// For a Call of more than three arguments, the first is their place in Substep::long_arguments.
  std::array<std::uint32_t, 3> operands = {};
  Address address = {};
  const Primitive* function = nullptr;
};

/// What zero times infinity or NaN gives in a derivative. Where 1 / (1 + exp(x)) has saturated, an adjoint of
/// zero meets an infinite slope. Testing every product would slow every gradient, so one that comes out as
/// NaN is taken again, by the interpreter.
enum class Products : std::uint8_t { Plain, ZeroPrevails };

using NativeCode = void (*)(double* scalars, double* columns, double* scratch, const double* constants,
                            const double* constant_columns, std::size_t lanes);

struct Substep {
  enum class Kind : std::uint8_t {
    Code,
    /// result = function(arguments)
    Call,
    /// result = memory[cells]
    Gather,
    /// memory[cells] += argument
    Scatter,
    /// result = Σ log(argument), over all tiles
    SumLog,
    SumLog1p,
  };
  Kind kind;
  Address result = {};
  NativeCode native = nullptr;
  const Primitive* function = nullptr;
  /// For a Call: whether the function's vector form, which rounds differently, is barred.
  bool is_exact = false;
  std::vector<Address> arguments = {};
  /// One for each lane.
  std::vector<Cell> cells = {};
  CellPattern pattern = {};
  std::vector<Instruction> code = {};
  std::vector<std::uint32_t> long_arguments = {};
  /// If the program keeps sites: that of each instruction, or the one of any other substep.
  std::vector<Site> sites = {};

  std::span<const std::uint32_t> operands(const Instruction& instruction) const {
    if (instruction.arity <= 3) return {instruction.operands.data(), instruction.arity};
    return {&long_arguments[instruction.operands[0]], instruction.arity};
  }
};

/// Runs its substeps on one cache-sized tile of lanes after another. A loop of one lane is scalar code.
struct Loop {
  std::uint32_t lanes = 1;
  std::uint32_t tile = 1;
  /// Tile by tile, and within a tile column by column.
  std::shared_ptr<const std::vector<double>> constant_columns = {};
  std::size_t constants_per_tile = 0;
  std::vector<Substep> substeps = {};
  /// Where the constant columns and the substeps' cells begin. A rank keeps only those of its own lanes.
  std::uint32_t first_kept_lane = 0;
};

/// Values that are scattered over memory, as a vector.
struct CellList {
  struct Run {
    std::uint32_t position;
    Cell cell;
    std::uint32_t length;
  };
  std::uint32_t size = 0;
  /// Where the vector is assembled, with any constants already there.
  Cell buffer = 0;
  /// The values lie in a row anyway, and `buffer` is their own place.
  bool is_in_place = false;
  std::vector<Run> runs = {};
};

/// Continues the last run if it can.
void append_cell(std::vector<CellList::Run>& runs, std::uint32_t position, Cell cell);

/// outputs = matrix × inputs
struct DenseStep {
  CellList inputs;
  Cell outputs;
  std::uint32_t rows;
  DenseMatrix matrix;
};

struct BlockStep {
  std::shared_ptr<const Block> block;
  /// Empty if it always runs.
  std::optional<Cell> guard;
  CellList inputs;
  Cell outputs;
  std::uint32_t output_count;
  std::uint32_t stage;
};

struct Split;

struct Step {
  enum class Kind : std::uint8_t { Loop, Dense, DenseReverse, Block, BlockReverse };
  Kind kind;
  /// Into the program's list for that kind.
  std::uint32_t index;
  /// The site of each batch that the step computes, if the program keeps sites.
  std::vector<Site> sites = {};
  /// Null if the step runs whole.
  std::shared_ptr<Split> split = {};
};

struct TapeProgram {
  TapeMode mode = TapeMode::Values;
  std::size_t input_count = 0;
  std::size_t differentiated_inputs = 0;
  /// For `explain`.
  bool keeps_sites = false;

  /// Memory holds the values (inputs first), then as many adjoints, then what steps keep for later steps.
  Cell value_count = 0;
  Cell memory_size = 0;
  std::size_t scratch_size = 0;
  std::vector<std::pair<Cell, double>> initial_values;
  std::vector<double> constants;

  /// Counts failed checks.
  Cell failures = 0;
  Cell target = 0;
  double target_constant = 0;
  CellList outputs;

  std::vector<Loop> loops;
  std::vector<DenseStep> dense_steps;
  std::vector<BlockStep> block_steps;
  /// A log density has all its steps here, the reverse ones too.
  std::vector<Step> forward;
  std::vector<Step> reverse;
  /// Estimated nanoseconds for one evaluation.
  double cost = 0;
  /// Those that share the split steps, or null.
  Ranks* ranks = nullptr;
  /// Keeps the substeps' native code alive.
  std::vector<std::shared_ptr<const void>> native_memory;

  Cell adjoint(Cell value) const { return value_count + value; }
  /// Takes further memory. Columns are aligned for vector instructions.
  Cell allocate(std::size_t count);
  Address constant(double value);
};

}  // namespace stanc
