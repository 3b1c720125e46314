// Comparing texts that may be spelt with different code points. What is not UTF-8 is returned as it is.
#pragma once

#include <string>

namespace stanc {

/// Normalisation form C, in which an accented letter has one spelling.
std::string composed(const std::string& text);
/// Without case, accents or forms such as full-width letters.
std::string folded(const std::string& text);

}  // namespace stanc
