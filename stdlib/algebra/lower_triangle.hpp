// A walk over a triangle for work that reads a matrix by rows and by columns at once.
#pragma once

#include <algorithm>

namespace stanc {

/// Calls visit(j, begin, end) for runs of rows that together cover each column j from its diagonal down. The
/// runs sweep along a band of a few rows at a time, whose cache lines serve several columns.
template <class Visit>
void for_each_lower_run(int size, const Visit& visit) {
  constexpr int kBand = 16;
  for (int top = 0; top < size; top += kBand) {
    const int bottom = std::min(top + kBand, size);
    for (int j = 0; j < bottom; ++j) visit(j, std::max(top, j), bottom);
  }
}

}  // namespace stanc
