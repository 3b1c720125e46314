#include "eval/column_reader.hpp"

#include <algorithm>
#include <array>

#include "graph/storage.hpp"
#include "parallel/threads.hpp"

namespace stanc::eval {
namespace {

constexpr int kMostColumns = 5;
/// They take no more than this part of the matrix's own memory.
constexpr int kColumnsToOneKept = 4;

}  // namespace

bool ColumnReader::suits(const Value& matrix) {
  return matrix.kind() == Kind::Matrix && matrix.array_rank() == 0 && matrix.cols() >= kColumnsToOneKept &&
         static_cast<std::size_t>(matrix.rows()) >= kFewestMappedReals;
}

Value ColumnReader::column(const Value& matrix, int index) {
  const Real* const source = matrix.reals().data();
  const int end = source == source_ ? first_ + static_cast<int>(columns_.size()) : -1;
  if (index >= first_ && index < end) return columns_[index - first_];

  const int width = matrix.cols();
  const int count = index == end ? std::min({kMostColumns, width / kColumnsToOneKept, width - index}) : 1;
  source_ = nullptr;
  columns_.clear();
  std::array<Real*, kMostColumns> to = {};
  for (int k = 0; k < count; ++k)
    to[k] = columns_.emplace_back(Kind::Vector, Shape{matrix.rows()}).mutable_reals().data();
  for_each_piece(0, matrix.rows(), kFewestMappedReals, [=](std::size_t first_row, std::size_t end_row) {
    for (std::size_t row = first_row; row < end_row; ++row) {
      for (int k = 0; k < count; ++k) to[k][row] = source[row * width + index + k];
    }
  });
  source_ = source;
  first_ = index;
  return columns_.front();
}

}  // namespace stanc::eval
