// Checksums that tell whether something has changed by accident. Stored fits hold them, so what they cover
// must stay the same.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace stanc {

class DataSet;

/// Whether variables with text or missing cells count in full. They must where a run codes or imputes any.
enum class IrregularCells : std::uint8_t { Ignored, Counted };

/// XXH3 of all the bytes added, however they were divided.
class Hasher {
 public:
  Hasher();
  ~Hasher();

  void add(std::string_view bytes);
  /// Adds their number first, so that the boundaries between parts count.
  template <class Element>
  void add_part(std::span<const Element> elements) {
    const std::uint64_t size = elements.size_bytes();
    add({reinterpret_cast<const char*>(&size), sizeof size});
    add({reinterpret_cast<const char*>(elements.data()), size});
  }
  void add_part(std::string_view text) { add_part(std::span(text)); }
  std::uint64_t value() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Of the names, sizes and values, whichever files they came from.
std::uint64_t hash_of(const DataSet& data, IrregularCells irregular = IrregularCells::Ignored);

}  // namespace stanc
