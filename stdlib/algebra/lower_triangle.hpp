// A walk over a triangle for work that reads a matrix by rows and by columns at once.
#pragma once

#include <algorithm>

namespace stanc {

/// Calls visit(j, begin, end) for runs of rows that together cover each column j from its diagonal down. The
/// runs come in squares, whose cache lines and pages serve all their columns.
template <class Visit>
void for_each_lower_run(int size, const Visit& visit) {
  constexpr int kSide = 64;
  for (int left = 0; left < size; left += kSide) {
    for (int top = left; top < size; top += kSide) {
      for (int j = left; j < std::min(left + kSide, size); ++j)
        visit(j, std::max(top, j), std::min(top + kSide, size));
    }
  }
}

}  // namespace stanc
