#include "io/unicode.hpp"

#include <cstdlib>
#include <iterator>
#include <memory>

#include <utf8proc.h>

namespace stanc {
namespace {

std::string mapped(const std::string& text, int options) {
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
  return size < 0 ? text : std::string(bytes, bytes + size);
}

}  // namespace

std::string composed(const std::string& text) { return mapped(text, UTF8PROC_COMPOSE); }

std::string folded(const std::string& text) {
  return mapped(
      text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_STRIPMARK | UTF8PROC_IGNORE);
}

}  // namespace stanc
