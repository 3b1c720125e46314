#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "graph/hash_index.hpp"

namespace stanc {

/// A sum, so that no word waits for the one before. One round of mixing is nearly linear in a node's id,
/// which would give (i, j) the hash of (i + 1, j - 1); so each word gets two.
template <class Word>
std::uint64_t hash_words(std::uint64_t seed, std::span<const Word> words) {
  std::uint64_t hash = 0;
  for (const Word word : words) {
    seed += 0xD1B5'4A32'D192'ED03;
    hash += mix_hash(seed, mix_hash(seed, std::bit_cast<std::uint64_t>(word)));
  }
  return hash;
}

}  // namespace stanc
