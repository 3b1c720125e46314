// One chain's work from its start to its end: iterations, rows and checkpoints.
#pragma once

#include <exception>
#include <string>

#include "runs/sampling.hpp"

namespace stanc {

/// Collects what the program prints and hands it on.
class Printing {
 public:
  explicit Printing(RunObserver& observer) : observer_(observer) {}

  std::string* buffer() { return observer_.accepts_printing() ? &text_ : nullptr; }
  void deliver() {
    if (text_.empty()) return;
    observer_.print(text_);
    text_.clear();
  }

 private:
  RunObserver& observer_;
  std::string text_;
};

/// Runs `work`, and notes the chain's first failure.
template <class Work>
void attempt(ChainRun& chain, Work work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    if (chain.error.empty()) chain.error = "out of memory";
  } catch (const std::exception& error) {
    if (chain.error.empty()) chain.error = error.what();
  }
}

/// Runs a chain on from its state, and notes any failure.
void run_chain(const Model& model, const RunSettings& settings, ChainRun& chain, RunObserver& observer);

}  // namespace stanc
