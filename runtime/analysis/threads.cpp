#include "analysis/threads.hpp"

#include <future>
#include <vector>

namespace stanc {

void on_threads(std::size_t threads, const std::function<void()>& work) {
  std::vector<std::future<void>> others;
  while (others.size() + 1 < threads) others.push_back(std::async(std::launch::async, std::cref(work)));
  work();
  for (std::future<void>& other : others) other.get();
}

}  // namespace stanc
