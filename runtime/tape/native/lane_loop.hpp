// The function for a substep of several lanes: a loop over whole registers, then the lanes that are left.
#pragma once

#include <cstdint>
#include <span>

#include "tape/native/body.hpp"

namespace stanc::native {

/// Writes into the open function, whose arguments are `bases` and `lane_count`. Each prefetch is an offset
/// from this tile's constant columns, and starts two columns of the next tile's.
void write_lane_loop(VectorAssembler& out, const Selection& selection, const Loop& loop,
                     std::span<const std::uint32_t> prefetches, const std::array<Word, kSpaceCount>& bases,
                     Word lane_count, WaitingRoom& room);

}  // namespace stanc::native
