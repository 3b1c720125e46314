#include "io/whole_writes.hpp"

#include <atomic>
#include <mutex>
#include <vector>

#include <unistd.h>

#include "parallel/heartbeat.hpp"

namespace stanc {
namespace {

constexpr unsigned kEnding = 1U << 31;

/// The number of threads that are writing, and the bit kEnding.
constinit std::atomic<unsigned> writers = 0;
constinit thread_local int depth = 0;
constinit std::atomic<void (*)()> ending = nullptr;

constinit std::mutex waiting_mutex;
/// Never destroyed, since a signal may come while the process exits.
constinit std::vector<const WaitingLines*>* waiting = nullptr;

/// On a full disk, the file stays as it was.
void append_all_or_none(const WaitingLines& lines) {
  if (lines.descriptor == WaitingLines::kClosed) return;
  const off_t size = lseek(lines.descriptor, 0, SEEK_END);
  if (write(lines.descriptor, lines.text.data(), lines.text.size()) == std::ssize(lines.text)) return;
  [[maybe_unused]] const int failed = ftruncate(lines.descriptor, size);
}

void write_and_end() {
  if (waiting != nullptr) {
    for (const WaitingLines* lines : *waiting) append_all_or_none(*lines);
  }
  ending.load()();
}

}  // namespace

WholeWrite::WholeWrite() {
  if (depth++ > 0) return;
  unsigned seen = writers.load();
  while (seen < kEnding) {
    if (writers.compare_exchange_weak(seen, seen + 1)) return;
  }
  while (true) pause();
}

WholeWrite::~WholeWrite() {
  if (--depth > 0) return;
  heartbeat::beat();
  if (--writers == kEnding) write_and_end();
}

WaitingLines::WaitingLines(int descriptor) : descriptor(descriptor) {
  const WholeWrite whole;
  const std::lock_guard lock(waiting_mutex);
  if (waiting == nullptr) waiting = new std::vector<const WaitingLines*>;
  waiting->push_back(this);
}

WaitingLines::~WaitingLines() {
  const WholeWrite whole;
  const std::lock_guard lock(waiting_mutex);
  std::erase(*waiting, this);
}

void end_between_writes(void (*end)()) {
  ending = end;
  if (writers.fetch_or(kEnding) == 0) write_and_end();
}

bool is_writing() { return (writers.load() & ~kEnding) > 0; }

}  // namespace stanc
