// Lets a signal handler end the process without tearing a file, or losing the lines that wait for one.
// A thread could do that more simply, but a second thread slows every allocation and every shared_ptr.
#pragma once

#include <string>

namespace stanc {

/// While one lives, on any thread, end_between_writes() waits. They nest.
class WholeWrite {
 public:
  WholeWrite();
  WholeWrite(const WholeWrite&) = delete;
  WholeWrite& operator=(const WholeWrite&) = delete;
  ~WholeWrite();
};

/// Lines on their way to the end of a file. Change them only during a WholeWrite, and leave them whole.
struct WaitingLines {
  static constexpr int kClosed = -1;

  explicit WaitingLines(int descriptor);
  WaitingLines(const WaitingLines&) = delete;
  WaitingLines& operator=(const WaitingLines&) = delete;
  ~WaitingLines();

  int descriptor;
  std::string text;
};

/// Lets no further WholeWrite begin. Once the last has ended, which may be after this returns, writes all
/// WaitingLines and calls `end`, which must end the process. A signal handler may call it.
void end_between_writes(void (*end)());
/// A signal handler may ask.
bool is_writing();

}  // namespace stanc
