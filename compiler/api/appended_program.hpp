// A model's library is a copy of libmini-stanc.so followed by the program, which the loader ignores.
#pragma once

#include <cstddef>
#include <string_view>

namespace stanc {

/// After the library come the program's file name, a zero byte and its text; then their length, as this many
/// decimal digits; and last the mark.
inline constexpr std::size_t kAppendedLengthDigits = 12;
inline constexpr std::string_view kAppendedMark = " bytes of Stan\n";

}  // namespace stanc
