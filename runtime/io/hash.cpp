#include "io/hash.hpp"

#include <algorithm>

// One shared library fewer to load at each start.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/data_set.hpp"

namespace stanc {
namespace {

void add_value(Hasher& hasher, const Value& value) {
  hasher.add_part(std::span(value.shape().begin(), value.shape().end()));
  hasher.add_part(value.reals());
  for (const Value& field : value.fields()) add_value(hasher, field);
}

/// Stored hashes depend on this.
Value sound_part(const DataEntry& entry) {
  if (!entry.table_rows) return entry.has_gaps ? Value() : entry.value;
  Value sound = entry.value;
  if (entry.sound_cells < sound.reals().size())
    std::ranges::fill(sound.mutable_reals().subspan(entry.sound_cells), 0.0);
  return sound;
}

}  // namespace

struct Hasher::State {
  XXH3_state_t xxh3;
};

Hasher::Hasher() : state_(std::make_unique<State>()) { XXH3_64bits_reset(&state_->xxh3); }
Hasher::~Hasher() = default;

void Hasher::add(std::string_view bytes) { XXH3_64bits_update(&state_->xxh3, bytes.data(), bytes.size()); }

std::uint64_t Hasher::value() const { return XXH3_64bits_digest(&state_->xxh3); }

std::uint64_t hash_of(const DataSet& data, IrregularCells irregular) {
  Hasher hasher;
  for (const std::string& name : data.names()) {
    hasher.add_part(name);
    const DataEntry& entry = *data.find(name);
    if (irregular == IrregularCells::Ignored) {
      add_value(hasher, sound_part(entry));
      continue;
    }
    add_value(hasher, entry.value);
    for (const std::string& label : entry.labels) hasher.add_part(label);
  }
  return hasher.value();
}

}  // namespace stanc
