#include "io/numbers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>

namespace stanc {
namespace {

constexpr int kFastDigits = 8;
constexpr int kLowestFixedExponent = -4;
constexpr std::array kPowersOfTen = {1e-4, 1e-3, 1e-2, 1e-1, 1e0, 1e1,  1e2,  1e3, 1e4,
                                     1e5,  1e6,  1e7,  1e8,  1e9, 1e10, 1e11, 1e12};

double power_of_ten(int exponent) { return kPowersOfTen[exponent - kLowestFixedExponent]; }

/// The eight digits of a number below 10^8, one in each byte and the leading one lowest. Each step halves all
/// groups of digits at once, dividing by a multiplication and a shift.
std::uint64_t spread_digits(std::uint64_t number) {
  const std::uint64_t fours = number / 10000 | number % 10000 << 32;
  const std::uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F'0000007F;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = twos * 103 >> 10 & 0x000F'000F'000F'000F;
  return tens | (twos - 10 * tens) << 8;
}

/// A size of about 10^exponent, whose significant digits make the whole number `rounded`.
struct Decimal {
  double rounded;
  int exponent;
};

/// The common case: few digits and no exponent. Nothing where that does not apply, or where the rounding is
/// too close to call.
inline std::optional<Decimal> round_quickly(double size, int digits) {
  if (digits > kFastDigits || !(size >= power_of_ten(kLowestFixedExponent) && size < power_of_ten(digits)))
    return std::nullopt;
  // 1233 / 4096 is log10(2).
  const int binary_exponent = static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52) - 1023;
  int exponent = binary_exponent * 1233 >> 12;
  exponent += size >= power_of_ten(exponent + 1);
  const double scaled = size * power_of_ten(digits - 1 - exponent);
  const double rounded = std::nearbyint(scaled);
  if (std::abs(scaled - rounded) > 0.499999 || rounded >= power_of_ten(digits)) return std::nullopt;
  return Decimal{rounded, exponent};
}

bool is_written_whole(double value) { return std::abs(value) <= 0x1p31 && value == std::trunc(value); }

/// Several times faster than to_chars. Returns null where round_quickly() does not apply.
char* write_fixed(char* out, double value, int digits) {
  const std::optional<Decimal> decimal = round_quickly(std::abs(value), digits);
  if (std::endian::native != std::endian::little || !decimal) return nullptr;
  const auto [rounded, exponent] = *decimal;
  const std::uint64_t spread =
      spread_digits(static_cast<std::int64_t>(rounded * power_of_ten(kFastDigits - digits)));
  const int significant = kFastDigits - std::countl_zero(spread) / 8;
  const std::uint64_t text = spread | 0x3030'3030'3030'3030;
  *out = '-';
  out += value < 0;
  if (exponent < 0) {
    std::copy_n("0.000", 5, out);
    out += 1 - exponent;
    std::memcpy(out, &text, sizeof text);
    return out + significant;
  }
  const int whole = exponent + 1;
  std::memcpy(out, &text, sizeof text);
  if (significant <= whole) return out + whole;
  const std::uint64_t fraction = text >> 8 * whole;
  out[whole] = '.';
  std::memcpy(out + whole + 1, &fraction, sizeof fraction);
  return out + significant + 1;
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  // from_chars does not say whether it was too large or too small.
  if (error == std::errc::result_out_of_range) return std::strtod(std::string(text).c_str(), nullptr);
  return value;
}

char* write_number(char* out, double value, int digits) {
  if (is_written_whole(value)) {
    return std::to_chars(out, out + kNumberRoom, static_cast<std::int64_t>(value)).ptr;
  }
  if (char* end = write_fixed(out, value, digits)) return end;
  if (std::isnan(value)) return std::copy_n("nan", 3, out);
  return std::to_chars(out, out + kNumberRoom, value, std::chars_format::general, digits).ptr;
}

double as_written(double value, int digits) {
  if (is_written_whole(value)) return static_cast<double>(static_cast<std::int64_t>(value));
  // Both operands are exact, so the quotient is the nearest double.
  if (const std::optional<Decimal> decimal = round_quickly(std::abs(value), digits))
    return std::copysign(decimal->rounded / power_of_ten(digits - 1 - decimal->exponent), value);
  std::array<char, kNumberRoom> text;
  return parse_number({text.data(), write_number(text.data(), value, digits)}).value_or(value);
}

}  // namespace stanc
