#include "io/hash.hpp"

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

}  // namespace

struct Hasher::State {
  XXH3_state_t xxh3;
};

Hasher::Hasher() : state_(std::make_unique<State>()) { XXH3_64bits_reset(&state_->xxh3); }
Hasher::~Hasher() = default;

void Hasher::add(std::string_view bytes) { XXH3_64bits_update(&state_->xxh3, bytes.data(), bytes.size()); }

std::uint64_t Hasher::value() const { return XXH3_64bits_digest(&state_->xxh3); }

std::uint64_t hash_of(const DataSet& data) {
  Hasher hasher;
  for (const std::string& name : data.names()) {
    hasher.add_part(name);
    add_value(hasher, data.find(name)->value);
  }
  return hasher.value();
}

}  // namespace stanc
