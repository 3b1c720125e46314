// Columns of a tall matrix of data. Its rows lie one after another, so reading one column takes as long as
// reading several, and a loop over the columns, such as brms's centring, gets them a few at a time.
#pragma once

#include <vector>

#include "graph/value.hpp"

namespace stanc::eval {

class ColumnReader {
 public:
  static bool suits(const Value& matrix);
  /// The matrix must stay unchanged for as long as this lives. The index counts from 0.
  Value column(const Value& matrix, int index);

 private:
  const Real* source_ = nullptr;
  int first_ = 0;
  std::vector<Value> columns_;
};

}  // namespace stanc::eval
