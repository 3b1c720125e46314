// Processes that work together, as MPI's do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace stanc {

/// Use it from one thread. Every rank makes the same calls in the same order, but for send() and receive().
class Ranks {
 public:
  virtual ~Ranks() = default;

  /// This process, from 0.
  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual void send(std::span<const std::byte> bytes, int to) = 0;
  virtual void receive(std::span<std::byte> bytes, int from) = 0;
  virtual void broadcast(std::span<std::byte> bytes, int from) = 0;
};

inline void send_text(Ranks& ranks, const std::string& text, int to) {
  const std::uint64_t length = text.size();
  ranks.send(std::as_bytes(std::span(&length, 1)), to);
  ranks.send(std::as_bytes(std::span(text)), to);
}

inline std::string receive_text(Ranks& ranks, int from) {
  std::uint64_t length = 0;
  ranks.receive(std::as_writable_bytes(std::span(&length, 1)), from);
  std::string text(length, '\0');
  ranks.receive(std::as_writable_bytes(std::span(text)), from);
  return text;
}

/// Gives every rank the text of one.
inline void broadcast_text(Ranks& ranks, std::string& text, int from) {
  std::uint64_t length = text.size();
  ranks.broadcast(std::as_writable_bytes(std::span(&length, 1)), from);
  text.resize(length);
  if (length > 0) ranks.broadcast(std::as_writable_bytes(std::span(text)), from);
}

}  // namespace stanc
