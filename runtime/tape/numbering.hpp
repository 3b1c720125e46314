#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "graph/hash_index.hpp"

namespace stanc {

/// Numbers keys in the order in which they first appear.
template <std::size_t kWords>
class Numbering {
 public:
  using Key = std::array<std::uint64_t, kWords>;

  /// Loops repeat their keys in cycles, so what last followed the previous key is tried before any hashing.
  std::uint32_t operator()(const Key& key) {
    const bool is_expected = !entries_.empty() && matches(entries_[last_].next, key);
    return last_ = is_expected ? entries_[last_].next : look_up(key);
  }
  std::size_t count() const { return entries_.size(); }

 private:
  struct Entry {
    Key key;
    std::uint32_t next;
  };

  bool matches(std::uint32_t number, const Key& key) const {
    std::uint64_t difference = 0;
    for (std::size_t k = 0; k < kWords; ++k) difference |= entries_[number].key[k] ^ key[k];
    return difference == 0;
  }

  std::uint32_t look_up(const Key& key) {
    const auto fresh = static_cast<std::uint32_t>(entries_.size());
    const std::uint32_t number =
        index_.find_or_insert(std::accumulate(key.begin(), key.end(), std::uint64_t{1}, mix_hash), fresh,
                              [&](std::uint32_t other) { return matches(other, key); });
    if (number == fresh) entries_.push_back({key, fresh});
    return entries_[last_].next = number;
  }

  std::vector<Entry> entries_;
  HashIndex index_;
  std::uint32_t last_ = 0;
};

}  // namespace stanc
