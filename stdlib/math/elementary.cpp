#include <cmath>

#include "graph/lane_math.hpp"
#include "graph/pack_math.hpp"
#include "graph/primitive.hpp"
#include "math/special.hpp"

namespace stanc {
namespace {

using Index = std::size_t;

using packs::Pack;

Pack log2_of_pack(Pack x) { return std::numbers::log2e * packs::log(x); }
Pack log10_of_pack(Pack x) { return std::numbers::log10e * packs::log(x); }

/// A step of Newton's method restores the digits that a large log loses.
Pack cbrt_of_pack(Pack x) {
  const Pack size = packs::abs(x);
  const Pack rough = packs::exp(packs::log(size) * (1.0 / 3));
  const Pack root = rough - (rough - size / (rough * rough)) * (1.0 / 3);
  return (size > 0) & (size < kInfinity) ? (x < 0 ? -root : root) : x;
}

constexpr Primitive kRound{"round", [](const double* x) { return std::round(x[0]); },
                           [](Index, Reals, Real) { return Real(0); }};
constexpr Primitive kFmod{
    "fmod", [](const double* x) { return std::fmod(x[0], x[1]); },
    [](Index which, Reals x, Real y) { return which == 0 ? 1 : round((y - x[0]) / x[1]); }};
constexpr Primitive kCbrt{"cbrt", [](const double* x) { return std::cbrt(x[0]); },
                          [](Index, Reals, Real y) { return 1 / (3 * square(y)); },
                          packs::unary_lanes<cbrt_of_pack>};
constexpr Primitive kLog2{"log2", [](const double* x) { return std::log2(x[0]); },
                          [](Index, Reals x, Real) { return std::numbers::log2e / x[0]; },
                          packs::unary_lanes<log2_of_pack>};
constexpr Primitive kLog10{"log10", [](const double* x) { return std::log10(x[0]); },
                           [](Index, Reals x, Real) { return std::numbers::log10e / x[0]; },
                           packs::unary_lanes<log10_of_pack>};
constexpr Primitive kLdexp{
    "ldexp",
    [](const double* x) { return std::isfinite(x[1]) ? std::ldexp(x[0], static_cast<int>(x[1])) : kNaN; },
    [](Index which, Reals x, Real) { return which == 0 ? ldexp(1, x[1]) : 0; }};
constexpr Primitive kHypot{"hypot", [](const double* x) { return std::hypot(x[0], x[1]); },
                           [](Index which, Reals x, Real y) { return select(y, x[which] / y, 0); }};

constexpr Primitive kTan{"tan", [](const double* x) { return std::tan(x[0]); },
                         [](Index, Reals, Real y) { return 1 + square(y); }, lanes::tan};
constexpr Primitive kAsin{"asin", [](const double* x) { return std::asin(x[0]); },
                          [](Index, Reals x, Real) { return 1 / sqrt((1 - x[0]) * (1 + x[0])); },
                          lanes::asin};
constexpr Primitive kAcos{"acos", [](const double* x) { return std::acos(x[0]); },
                          [](Index, Reals x, Real) { return -1 / sqrt((1 - x[0]) * (1 + x[0])); },
                          lanes::acos};
constexpr Primitive kAtan{"atan", [](const double* x) { return std::atan(x[0]); },
                          [](Index, Reals x, Real) { return 1 / (1 + square(x[0])); }, lanes::atan};
constexpr Primitive kAtan2{
    "atan2", [](const double* x) { return std::atan2(x[0], x[1]); },
    [](Index which, Reals x, Real) { return (which == 0 ? x[1] : -x[0]) / (square(x[0]) + square(x[1])); }};

constexpr Primitive kSinh{"sinh", [](const double* x) { return std::sinh(x[0]); },
                          [](Index, Reals x, Real) { return cosh(x[0]); }, lanes::sinh};
constexpr Primitive kCosh{"cosh", [](const double* x) { return std::cosh(x[0]); },
                          [](Index, Reals x, Real) { return sinh(x[0]); }, lanes::cosh};
constexpr Primitive kAsinh{"asinh", [](const double* x) { return std::asinh(x[0]); },
                           [](Index, Reals x, Real) { return 1 / sqrt(1 + square(x[0])); }, lanes::asinh};
constexpr Primitive kAcosh{"acosh", [](const double* x) { return std::acosh(x[0]); },
                           [](Index, Reals x, Real) { return 1 / sqrt((x[0] - 1) * (x[0] + 1)); },
                           lanes::acosh};
constexpr Primitive kAtanh{"atanh", [](const double* x) { return std::atanh(x[0]); },
                           [](Index, Reals x, Real) { return 1 / ((1 - x[0]) * (1 + x[0])); }, lanes::atanh};

}  // namespace

Real is_nan(Real x) { return not_equal(x, x); }
Real is_inf(Real x) { return equal(abs(x), kInfinity); }
Real ceil(Real x) { return -floor(-x); }
Real round(Real x) { return call(kRound, {x}); }
Real fmod(Real x, Real y) { return call(kFmod, {x, y}); }

Real power(Real base, Real exponent) {
  if (base.is_constant() || !exponent.is_constant()) return pow(base, exponent);
  const double size = std::abs(exponent.constant());
  const auto with_sign = [&](Real result) { return exponent.constant() < 0 ? 1 / result : result; };
  if (size == 0) return 1;
  if (size == 0.5) return with_sign(sqrt(base));
  if (size == 1) return with_sign(base);
  if (size == 2) return with_sign(square(base));
  if (size == 3) return with_sign(square(base) * base);
  if (size == 4) return with_sign(square(square(base)));
  return pow(base, exponent);
}

Real cbrt(Real x) { return call(kCbrt, {x}); }
Real log2(Real x) { return call(kLog2, {x}); }
Real log10(Real x) { return call(kLog10, {x}); }
Real ldexp(Real x, Real n) { return call(kLdexp, {x, n}); }
Real hypot(Real x, Real y) { return call(kHypot, {x, y}); }
Real tan(Real x) { return call(kTan, {x}); }
Real asin(Real x) { return call(kAsin, {x}); }
Real acos(Real x) { return call(kAcos, {x}); }
Real atan(Real x) { return call(kAtan, {x}); }
Real atan2(Real y, Real x) { return call(kAtan2, {y, x}); }
Real sinh(Real x) { return call(kSinh, {x}); }
Real cosh(Real x) { return call(kCosh, {x}); }
Real asinh(Real x) { return call(kAsinh, {x}); }
Real acosh(Real x) { return call(kAcosh, {x}); }
Real atanh(Real x) { return call(kAtanh, {x}); }

}  // namespace stanc
