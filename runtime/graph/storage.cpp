#include "graph/storage.hpp"

#include <array>
#include <mutex>
#include <new>
#include <optional>

#include <sys/mman.h>

#include "parallel/threads.hpp"
#include "platform/platform.hpp"

namespace stanc {
namespace {

/// A huge page must be aligned. What is skipped for that is never touched.
constexpr std::size_t kHugePage = 2 << 20;

struct Mapping {
  void* address;
  std::size_t count;

  std::size_t bytes() const { return count * sizeof(Real); }
  Real* reals() const {
    void* start = address;
    std::size_t room = bytes() + kHugePage;
    return static_cast<Real*>(std::align(kHugePage, bytes(), start, room));
  }
  void unmap() const { munmap(address, bytes() + kHugePage); }
};

Mapping map_zeros(std::size_t count) {
  const Mapping mapping{mmap(nullptr, count * sizeof(Real) + kHugePage, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                        count};
  if (mapping.address == MAP_FAILED) throw std::bad_alloc();
  platform::prefer_huge_pages(mapping.reals(), mapping.bytes());
  return mapping;
}

/// A loop's long temporaries have one length, and fresh pages cost more than the arithmetic on them. So the
/// last few are kept until another length is asked for. The system may take their pages back at any time.
class SpareMappings {
 public:
  std::optional<Mapping> take(std::size_t count) {
    const std::scoped_lock lock(mutex_);
    for (; size_ > 0; kept_[size_].unmap()) {
      if (kept_[--size_].count == count) return kept_[size_];
    }
    return std::nullopt;
  }

  void give(Mapping mapping) {
    constexpr std::size_t kMostBytes = std::size_t{256} << 20;
    const std::scoped_lock lock(mutex_);
    if (size_ == kept_.size() || mapping.bytes() > kMostBytes) return mapping.unmap();
    madvise(mapping.reals(), mapping.bytes(), MADV_FREE);
    kept_[size_++] = mapping;
  }

 private:
  std::mutex mutex_;
  std::array<Mapping, 6> kept_ = {};
  std::size_t size_ = 0;
};

constinit SpareMappings spare_mappings;

}  // namespace

std::shared_ptr<Real[]> allocate_reals(std::size_t count, Real fill) {
  std::shared_ptr<Real[]> reals;
  if (count >= kFewestMappedReals) {
    const std::optional<Mapping> spare = spare_mappings.take(count);
    const Mapping mapping = spare ? *spare : map_zeros(count);
    reals = {mapping.reals(), [mapping](Real*) { spare_mappings.give(mapping); }};
    if (!spare && fill.bits() == 0) return reals;
  } else {
    reals = std::reinterpret_pointer_cast<Real[]>(std::make_shared_for_overwrite<double[]>(count));
  }
  auto* const first = reinterpret_cast<double*>(reals.get());
  // The first touch of a page costs more than filling it, and threads share that too.
  for_each_piece(0, count, kFewestMappedReals, [first, fill](std::size_t begin, std::size_t end) {
#pragma omp simd
    for (std::size_t k = begin; k < end; ++k) first[k] = fill.constant();
  });
  return reals;
}

}  // namespace stanc
