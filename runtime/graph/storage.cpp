#include "graph/storage.hpp"

#include <new>

#include <sys/mman.h>

#include "parallel/threads.hpp"

namespace stanc {
namespace {

std::shared_ptr<Real[]> map_zeros(std::size_t count) {
  // A huge page must be aligned. What is skipped for that is never touched.
  constexpr std::size_t kHugePage = 2 << 20;
  const std::size_t bytes = count * sizeof(Real);
  const std::size_t mapped = bytes + kHugePage;
  void* const mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  void* start = mapping;
  std::size_t room = mapped;
  std::align(kHugePage, bytes, start, room);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return {static_cast<Real*>(start), [mapping, mapped](Real*) { munmap(mapping, mapped); }};
}

}  // namespace

std::shared_ptr<Real[]> allocate_reals(std::size_t count, Real fill) {
  std::shared_ptr<Real[]> reals;
  if (count >= kFewestMappedReals) {
    reals = map_zeros(count);
    if (fill.bits() == 0) return reals;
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
