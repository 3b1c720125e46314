// Collects an unknown number of numbers in little more memory than they take.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/value.hpp"

namespace stanc {

class NumberBuffer {
 public:
  NumberBuffer() = default;
  NumberBuffer(NumberBuffer&&) = default;
  NumberBuffer& operator=(NumberBuffer&&) = default;

  void push_back(double number) {
    if (next_ == end_) [[unlikely]]
      add_chunk();
    *next_++ = number;
  }
  std::size_t size() const { return capacity_ - (end_ - next_); }
  bool empty() const { return size() == 0; }

  /// Moves the numbers into a Value of Kind::Real, whose shape must hold just as many.
  Value take(const Shape& shape);

 private:
  void add_chunk();

  std::vector<Value> chunks_;
  std::size_t capacity_ = 0;
  /// The room in the last chunk.
  Real* next_ = nullptr;
  Real* end_ = nullptr;
};

}  // namespace stanc
