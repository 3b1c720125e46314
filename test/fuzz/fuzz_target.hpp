// What the libFuzzer targets share.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace stanc {

/// Each target defines this. Any exception that escapes it is a find.
void fuzz(std::string_view input);

inline void require(bool holds, std::string_view property, std::string_view evidence = {}) {
  if (!holds)
    throw std::logic_error("it is false that " + std::string(property) + '\n' + std::string(evidence));
}

}  // namespace stanc
