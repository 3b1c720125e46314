// Before 12.3, g++ 12 takes the deliberately undefined vectors of its own AVX-512 intrinsics for
// uninitialised variables (GCC bug 105593). This stands in front of its header, so that the warnings stay on
// for all other code.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include_next <immintrin.h>
#pragma GCC diagnostic pop
