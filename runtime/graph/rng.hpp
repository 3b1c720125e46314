#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace stanc {

/// xoshiro256++ (Blackman and Vigna). Its state is small enough to copy, and it serves Boost.Random's
/// distributions, whose output is the same on every platform.
class Rng {
 public:
  using result_type = std::uint64_t;
  using State = std::array<std::uint64_t, 4>;

  /// Different streams of one seed are independent.
  explicit Rng(std::uint64_t seed = 0, std::uint64_t stream = 0) {
    std::uint64_t counter = split_mix(seed) ^ split_mix(~stream) * 3;
    for (std::uint64_t& word : state_) word = split_mix(counter += kGoldenRatio);
  }

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }

  result_type operator()() {
    auto& [a, b, c, d] = state_;
    const std::uint64_t result = std::rotl(a + d, 23) + a;
    const std::uint64_t shifted = b << 17;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = std::rotl(d, 45);
    return result;
  }

  /// Uniform on the open interval (0, 1).
  double uniform() { return (static_cast<double>((*this)() >> 12) + 0.5) * 0x1p-52; }

  State& state() { return state_; }

 private:
  static constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

  static constexpr std::uint64_t split_mix(std::uint64_t x) {
    x += kGoldenRatio;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
  }

  State state_{};
};

}  // namespace stanc
