// Numbers to and from text, whatever the locale.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace stanc {

/// The nearest double to a decimal number, or inf, infinity or nan in any case, with an optional sign.
/// Nothing if `text` holds anything else.
std::optional<double> parse_number(std::string_view text);

/// The room that write_number() needs.
constexpr std::size_t kNumberRoom = 40;

/// Writes what "%.*g" would for 1 to 17 digits, except that whole numbers in the range of an int are exact
/// and NaN has no sign. Returns the end of the text.
char* write_number(char* out, double value, int digits);
/// What parse_number() makes of that text.
double as_written(double value, int digits);

}  // namespace stanc
