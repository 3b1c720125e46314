// Sharing one large product or substitution among threads.
#pragma once

#include <algorithm>

#include "parallel/threads.hpp"

namespace stanc {

/// Cuts `begin` to `end` into pieces of `length`, and calls work(first, last) for each. Where there are
/// enough multiplications they run side by side. The pieces are the same either way, and so are the digits.
template <class Work>
void share_multiplications(int begin, int end, int length, double multiplications_per_item,
                           const Work& work) {
  constexpr double kFewestSharedMultiplications = 2e6;
  if (end - begin <= length || (end - begin) * multiplications_per_item < kFewestSharedMultiplications) {
    for (; begin < end; begin += length) work(begin, std::min(end, begin + length));
    return;
  }
  const int middle = begin + (end - begin + length - 1) / length / 2 * length;
  fork_join([&] { share_multiplications(begin, middle, length, multiplications_per_item, work); },
            [&] { share_multiplications(middle, end, length, multiplications_per_item, work); });
}

}  // namespace stanc
