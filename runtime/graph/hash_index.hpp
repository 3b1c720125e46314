#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace stanc {

constexpr std::uint64_t mix_hash(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word ^ word >> 32) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 29;
}

/// Finds equal items that live in the caller's own array, at 8 bytes an entry.
class HashIndex {
 public:
  /// The first id stored under `hash` for which `matches(id)` holds; failing that, stores and returns
  /// `fresh`.
  template <class Matches>
  std::uint32_t find_or_insert(std::uint64_t hash, std::uint32_t fresh, Matches matches) {
    if (4 * count_ >= 3 * entries_.size()) grow();
    const std::uint32_t tag = static_cast<std::uint32_t>(hash >> 32);
    const std::size_t mask = entries_.size() - 1;
    for (std::size_t slot = tag & mask;; slot = (slot + 1) & mask) {
      Entry& entry = entries_[slot];
      if (entry.id == kEmpty) {
        entry = {tag, fresh};
        ++count_;
        return fresh;
      }
      if (entry.tag == tag && matches(entry.id)) return entry.id;
    }
  }

 private:
  static constexpr std::uint32_t kEmpty = ~std::uint32_t{0};
  struct Entry {
    std::uint32_t tag = 0;
    std::uint32_t id = kEmpty;
  };

  void grow() {
    std::vector<Entry> larger(std::max<std::size_t>(64, 2 * entries_.size()));
    const std::size_t mask = larger.size() - 1;
    for (const Entry& entry : entries_) {
      if (entry.id == kEmpty) continue;
      std::size_t slot = entry.tag & mask;
      while (larger[slot].id != kEmpty) slot = (slot + 1) & mask;
      larger[slot] = entry;
    }
    entries_ = std::move(larger);
  }

  std::vector<Entry> entries_;
  std::size_t count_ = 0;
};

}  // namespace stanc
