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

#include "graph/simd.hpp"

namespace stanc {
namespace {

static_assert(std::endian::native == std::endian::little, "text is handled eight bytes at a time");

using simd::Bits;
using simd::Pack;

/// A few roundings cannot carry eight digits across a tie if they are further from it than 0.5 less this.
constexpr double kClearOfTie = 0.499999;
constexpr int kFastDigits = 8;
constexpr int kLowestFixedExponent = -4;
constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101;

/// The nearest doubles to 10^-300 and up, or their neighbours. Those from 1 to 10^22 are exact.
constexpr int kHighestPower = 300;
constexpr auto kPowersOfTen = [] {
  std::array<double, 2 * kHighestPower + 1> powers{};
  long double power = 1;
  for (int k = 0; k <= kHighestPower; ++k, power *= 10) {
    powers[kHighestPower + k] = static_cast<double>(power);
    powers[kHighestPower - k] = static_cast<double>(1 / power);
  }
  return powers;
}();

double power_of_ten(int exponent) { return kPowersOfTen[exponent + kHighestPower]; }

std::uint64_t load_word(const char* from) {
  std::uint64_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

void store_word(char* to, std::uint64_t word) { std::memcpy(to, &word, sizeof word); }

/// Adding this rounds a small number to a whole one, which the lowest bits then hold.
constexpr double kRounder = 0x1.8p52;

Pack round_pack(Pack x) { return (x + kRounder) - kRounder; }
Bits as_whole(Pack x) { return reinterpret_cast<Bits>(x + kRounder) & 0xFFFF'FFFF; }

/// The eight digits of whole numbers below 10^8, one in each byte and the leading one lowest. Each step
/// halves all groups of digits at once.
[[gnu::always_inline]] inline Bits spread_digits(Pack numbers) {
  using Groups = std::uint16_t __attribute__((vector_size(sizeof(Bits))));
  const Pack leading = round_pack((numbers - 4999.5) * 1e-4);
  const auto fours = reinterpret_cast<Groups>(as_whole(leading) | as_whole(numbers - 1e4 * leading) << 32);
  const Groups hundreds = fours / 100;
  const auto twos = reinterpret_cast<Groups>(reinterpret_cast<Bits>(hundreds) |
                                             reinterpret_cast<Bits>(fours - 100 * hundreds) << 16);
  const Groups tens = twos / 10;
  return reinterpret_cast<Bits>(tens | (twos - 10 * tens) << 8);
}

/// A size of about 10^exponent, whose significant digits make the whole number `rounded`.
struct Decimal {
  double rounded;
  int exponent;
};

/// The common case of few digits. Nothing where that does not apply, or where the rounding is too close to
/// call.
inline std::optional<Decimal> round_quickly(double size, int digits) {
  if (digits > kFastDigits || !(size > 1e-280 && size < 1e280)) return std::nullopt;
  // 78913 / 2^18 is log10(2).
  const int binary_exponent = static_cast<int>(std::bit_cast<std::uint64_t>(size) >> 52) - 1023;
  int exponent = binary_exponent * 78913 >> 18;
  exponent += size >= power_of_ten(exponent + 1);
  const double scaled = size * power_of_ten(digits - 1 - exponent);
  const double rounded = std::nearbyint(scaled);
  if (std::abs(scaled - rounded) > kClearOfTie || rounded >= power_of_ten(digits)) return std::nullopt;
  return Decimal{rounded, exponent};
}

bool is_written_whole(double value) { return std::abs(value) <= 0x1p31 && value == std::trunc(value); }
bool is_fixed(Decimal decimal, int digits) {
  return decimal.exponent >= kLowestFixedExponent && decimal.exponent < digits;
}

/// The digits times 10^exponent, without trailing zeros. It has no branch, as draws make any unpredictable.
inline char* write_fixed(char* out, std::uint64_t spread, int exponent) {
  const int significant = kFastDigits - std::countl_zero(spread) / 8;
  const std::uint64_t text = spread | '0' * kEachByte;
  const int if_below_one = exponent >> 31;
  const int zeros = (1 - exponent) & if_below_one;
  // Below 1, the second point lands beyond the end.
  const int whole = (exponent & ~if_below_one) + 1;
  const int point = whole + (16 & if_below_one);
  store_word(out, load_word("0.000000"));
  store_word(out + zeros, text);
  store_word(out + point, (text >> 8 * (whole - 1) & ~std::uint64_t{0xFF}) | '.');
  return out + zeros + std::max(significant, whole) + ((significant > whole) & ~if_below_one);
}

/// The digits of a block of values, found side by side, for those that need no exponent.
struct FixedDecimals {
  static constexpr std::size_t kCount = 64;
  static constexpr std::uint64_t kNotFixed = 1000;

  FixedDecimals(std::span<const double> values, int digits) {
    const double unit = power_of_ten(kFastDigits - digits);
    const double per_unit = power_of_ten(digits - kFastDigits);
    for (std::size_t k = 0; k < values.size(); k += simd::kWidth) {
      const Pack x = packs::load_some<simd::Pack>(&values[k], values.size() - k, 0);
      Pack size = x < 0 ? -x : x;
      Pack exponent = simd::broadcast(kFastDigits - 1);
#pragma GCC unroll 4
      for (int shift = kFastDigits; shift > 0; shift /= 2) {
        const simd::Mask is_short = size < power_of_ten(kFastDigits - shift);
        size = is_short ? size * power_of_ten(shift) : size;
        exponent = is_short ? exponent - shift : exponent;
      }
      exponent = x == 0 ? Pack{} : exponent;
      const Pack rounded = round_pack(size * per_unit);
      const Pack error = size * per_unit - rounded;
      const simd::Mask is_fixed =
          (exponent >= kLowestFixedExponent) & (exponent < static_cast<double>(digits)) &
          (error * error < kClearOfTie * kClearOfTie) & (rounded < power_of_ten(digits));
      exponents[k / simd::kWidth] = is_fixed ? as_whole(exponent) : Bits{} + kNotFixed;
      spreads[k / simd::kWidth] = spread_digits(rounded * unit);
    }
  }

  std::array<Bits, kCount / simd::kWidth> spreads;
  std::array<Bits, kCount / simd::kWidth> exponents;
};

char* write_sign(char* out, double value) {
  *out = '-';
  return out + (value < 0);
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
  if (is_written_whole(value))
    return std::to_chars(out, out + kNumberRoom, static_cast<std::int64_t>(value)).ptr;
  if (std::isnan(value)) return std::copy_n("nan", 3, out);
  const std::optional<Decimal> decimal = round_quickly(std::abs(value), digits);
  if (!decimal) return std::to_chars(out, out + kNumberRoom, value, std::chars_format::general, digits).ptr;

  const int power = std::abs(decimal->exponent);
  const Bits spreads =
      spread_digits(Pack{decimal->rounded * power_of_ten(kFastDigits - digits), 1.0 * power});
  if (is_fixed(*decimal, digits)) return write_fixed(write_sign(out, value), spreads[0], decimal->exponent);
  out = write_fixed(write_sign(out, value), spreads[0], 0);
  const int length = power < 100 ? 2 : 3;
  *out++ = 'e';
  *out++ = decimal->exponent < 0 ? '-' : '+';
  store_word(out, (spreads[1] | '0' * kEachByte) >> 8 * (kFastDigits - length));
  return out + length;
}

char* write_cells(char* out, std::span<const double> values, int digits) {
  for (std::size_t done = 0; done < values.size(); done += FixedDecimals::kCount) {
    const std::span<const double> block =
        values.subspan(done, std::min(FixedDecimals::kCount, values.size() - done));
    const FixedDecimals decimals(block.first(digits <= kFastDigits ? block.size() : 0), digits);
    for (std::size_t k = 0; k < block.size(); ++k) {
      const auto lane = [&](const auto& packs) {
        return load_word(reinterpret_cast<const char*>(packs.data()) + 8 * k);
      };
      const bool is_quick = digits <= kFastDigits && lane(decimals.exponents) != FixedDecimals::kNotFixed;
      out = is_quick ? write_fixed(write_sign(out, block[k]), lane(decimals.spreads),
                                   static_cast<std::int32_t>(lane(decimals.exponents)))
                     : write_number(out, block[k], digits);
      *out++ = ',';
    }
  }
  return out;
}

double as_written(double value, int digits) {
  if (is_written_whole(value)) return static_cast<double>(static_cast<std::int64_t>(value));
  // Both operands are exact, so the quotient is the nearest double.
  if (const std::optional<Decimal> decimal = round_quickly(std::abs(value), digits);
      decimal && is_fixed(*decimal, digits))
    return std::copysign(decimal->rounded / power_of_ten(digits - 1 - decimal->exponent), value);
  std::array<char, kNumberRoom> text;
  return parse_number({text.data(), write_number(text.data(), value, digits)}).value_or(value);
}

}  // namespace stanc
