#pragma once

#include <cstddef>
#include <functional>

namespace stanc {

/// Runs `work` on that many threads, this one among them, and then throws what any of them threw.
void on_threads(std::size_t threads, const std::function<void()>& work);

}  // namespace stanc
