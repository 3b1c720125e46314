// A program that runs a command in its own process. It takes the terminal's place, and holds inputs and
// results in memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/chain_place.hpp"
#include "io/data_set.hpp"

namespace stanc {

class Caller {
 public:
  enum class Tone : std::uint8_t { Text, Note, Warning, Error };
  struct Message {
    Tone tone;
    std::string text;
  };
  struct Bar {
    std::string label;
    /// `total` is 0 if it is not known.
    std::size_t done = 0, total = 0;
  };
  struct Fit {
    std::vector<ChainPlace> chains;
    /// The fitted data, unless they were in files.
    std::optional<DataSet> data;
  };
  /// Ends a command that was asked to stop. It is no std::exception, so that nothing recovers from it.
  struct Stopped {};

  /// While one lives, the commands' messages and inputs on this thread are that caller's, if not null.
  class Scope {
   public:
    explicit Scope(Caller* caller);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Caller* outer_;
  };

  /// Null at the command line. What other threads call back must keep it.
  static Caller* current();

  // An argument that is one of these names stands for that input, and not for a file.
  std::map<std::string, std::string> programs;
  std::map<std::string, DataSet> data;
  std::map<std::string, Fit> fits;

  // Only the command's own thread writes these.
  std::string output, json;
  std::vector<std::shared_ptr<HeldChain>> chains;
  /// Other files of the output folder, by name.
  std::map<std::string, std::string> documents;

  // Any thread may use the rest.
  std::atomic<bool> stop_requested = false;
  void tell(Tone tone, std::string_view text);
  std::vector<Message> take_messages();
  void set_bar(Bar bar);
  Bar bar();
  void throw_if_stopped() const {
    if (stop_requested) throw Stopped{};
  }

 private:
  std::mutex mutex_;
  std::vector<Message> messages_;
  Bar bar_;
};

}  // namespace stanc
