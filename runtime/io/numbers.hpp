// Numbers to and from text, whatever the locale.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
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
/// Writes each value, and a comma after it, in that room for each. It is twice as fast as one by one.
char* write_cells(char* out, std::span<const double> values, int digits);
/// What parse_number() makes of a value's text.
double as_written(double value, int digits);

}  // namespace stanc
