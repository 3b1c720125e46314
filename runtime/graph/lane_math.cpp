#include "graph/lane_math.hpp"

#include <cmath>

#include "graph/lane_loops.hpp"
#include "native/processor.hpp"

#if defined(__AVX2__) && defined(__FMA__)
// glibc's libmvec, by the names that the x86-64 vector function ABI gives it.
using LibraryPack = stanc::packs::VectorOf<double, 4>;
#define STANC_LIBRARY_FUNCTION(name)                   \
  extern "C" LibraryPack _ZGVdN4v_##name(LibraryPack); \
  static LibraryPack library_##name(LibraryPack x) { return _ZGVdN4v_##name(x); }
extern "C" LibraryPack _ZGVdN4vv_pow(LibraryPack, LibraryPack);
#else
using LibraryPack = stanc::packs::Pack;
#define STANC_LIBRARY_FUNCTION(name)                                    \
  static LibraryPack library_##name(LibraryPack x) {                    \
    return stanc::packs::map(x, [](double v) { return std::name(v); }); \
  }
#endif

namespace stanc::lanes {
namespace {

const bool kHasWidestRegisters = native::processor_lanes() == 8;

const Loops& loops() { return kHasWidestRegisters ? kWidestLoops : kLoops<packs::Pack>; }

}  // namespace

#define STANC_OWN_LANES(name)                                                     \
  void name(const double* const* arguments, double* results, std::size_t count) { \
    loops().name(arguments, results, count);                                      \
  }

#define STANC_LIBRARY_LANES(name)                                                 \
  STANC_LIBRARY_FUNCTION(name)                                                    \
  void name(const double* const* arguments, double* results, std::size_t count) { \
    packs::unary_lanes<library_##name, LibraryPack>(arguments, results, count);   \
  }

STANC_OWN_LANES(exp)
STANC_OWN_LANES(exact_exp)
STANC_OWN_LANES(expm1)
STANC_OWN_LANES(tanh)
STANC_OWN_LANES(log)
STANC_OWN_LANES(log1p)
STANC_OWN_LANES(lgamma)
STANC_OWN_LANES(digamma)
STANC_LIBRARY_LANES(sin)
STANC_LIBRARY_LANES(cos)
STANC_LIBRARY_LANES(erfc)
STANC_LIBRARY_LANES(tan)
STANC_LIBRARY_LANES(asin)
STANC_LIBRARY_LANES(acos)
STANC_LIBRARY_LANES(atan)
STANC_LIBRARY_LANES(sinh)
STANC_LIBRARY_LANES(cosh)
STANC_LIBRARY_LANES(asinh)
STANC_LIBRARY_LANES(acosh)
STANC_LIBRARY_LANES(atanh)
STANC_LIBRARY_FUNCTION(erf)

// Near its limits the library's function can be a place off, and that place is all that 1 - erf(x) has left.
// Within about a millionth of a limit it is computed from its distance to it.
static LibraryPack saturating_erf(LibraryPack x) {
  const LibraryPack size = packs::abs(x);
  const auto near_limit = [&] {
    const LibraryPack near_one = 1 - library_erfc(packs::min(size, packs::broadcast<LibraryPack>(7)));
    return x < 0 ? -near_one : near_one;
  };
  return packs::either(size > 3.5, near_limit, [&] { return library_erf(x); });
}

void erf(const double* const* arguments, double* results, std::size_t count) {
  packs::unary_lanes<saturating_erf, LibraryPack>(arguments, results, count);
}

void pow(const double* const* arguments, double* results, std::size_t count) {
  std::size_t i = 0;
#if defined(__AVX2__) && defined(__FMA__)
  for (; i + packs::kLanes<LibraryPack> <= count; i += packs::kLanes<LibraryPack>) {
    packs::store(results + i, _ZGVdN4vv_pow(packs::load<LibraryPack>(arguments[0] + i),
                                            packs::load<LibraryPack>(arguments[1] + i)));
  }
#endif
  for (; i < count; ++i) results[i] = std::pow(arguments[0][i], arguments[1][i]);
}

double sum_of_logs(const double* x, std::size_t count) { return loops().log_of_product(x, count, 0); }
double sum_of_log1ps(const double* x, std::size_t count) {
  return loops().log_of_product_of_one_plus(x, count);
}

}  // namespace stanc::lanes
