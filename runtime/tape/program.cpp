#include "tape/program.hpp"

#include "graph/errors.hpp"

namespace stanc {
namespace {

/// Native code reaches memory by signed 32-bit offsets in bytes.
constexpr std::size_t kMostCells = 250'000'000;

}  // namespace

void append_cell(std::vector<CellList::Run>& runs, std::uint32_t position, Cell cell) {
  CellList::Run* last = runs.empty() ? nullptr : &runs.back();
  if (last != nullptr && last->position + last->length == position && last->cell + last->length == cell) {
    ++last->length;
  } else {
    runs.push_back({position, cell, 1});
  }
}

Cell TapeProgram::allocate(std::size_t count) {
  const std::size_t start = round_up(memory_size, count < 4 ? 1 : count < kCacheLine ? 4 : kCacheLine);
  if (start + count > kMostCells)
    throw EvaluationError("the model is too large: its tape needs more than 2 GB");
  memory_size = static_cast<Cell>(start + count);
  return static_cast<Cell>(start);
}

Address TapeProgram::constant(double value) {
  constants.push_back(value);
  return {Space::Constant, static_cast<std::uint32_t>(constants.size() - 1)};
}

}  // namespace stanc
