#include <cstddef>
#include <cstdint>

#include "fuzz_target.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  stanc::fuzz({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
