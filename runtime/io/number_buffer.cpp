#include "io/number_buffer.hpp"

#include <algorithm>
#include <cassert>

#include "graph/storage.hpp"

namespace stanc {

void NumberBuffer::add_chunk() {
  constexpr std::size_t kFirstChunk = 16;
  const std::size_t length = std::clamp(capacity_, kFirstChunk, kFewestMappedReals);
  next_ = chunks_.emplace_back(Kind::Vector, Shape{static_cast<int>(length)}).mutable_reals().data();
  end_ = next_ + length;
  capacity_ += length;
}

// A large Value of zeros takes memory only as it is written, and each chunk goes as soon as it is copied.
Value NumberBuffer::take(const Shape& shape) {
  Value whole(Kind::Real, shape);
  std::span<Real> rest = whole.mutable_reals();
  assert(rest.size() == size());
  for (Value& chunk : chunks_) {
    const std::size_t length = std::min(rest.size(), chunk.reals().size());
    std::ranges::copy(chunk.reals().first(length), rest.begin());
    rest = rest.subspan(length);
    chunk = {};
  }
  *this = {};
  return whole;
}

}  // namespace stanc
