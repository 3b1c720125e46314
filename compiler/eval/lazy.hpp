#pragma once

#include <mutex>
#include <optional>

namespace stanc::eval {

/// Made by the first thread that asks.
template <class T>
class Lazy {
 public:
  const T& get(const auto& make) const {
    const std::scoped_lock lock(mutex_);
    if (!value_) value_.emplace(make());
    return *value_;
  }

  void reset() { value_.reset(); }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<T> value_;
};

}  // namespace stanc::eval
