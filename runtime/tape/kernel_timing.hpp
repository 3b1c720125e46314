// The first stage of emit(): when each node of a kernel is computed.
//
// What is the same in every lane runs once, before or after the lanes. Library functions run over a whole
// tile between substeps of plain arithmetic, so that neither waits for the other's latency. Arithmetic runs
// in the first substep that needs it.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "tape/kernel.hpp"

namespace stanc {

/// A point within a sweep. Over the lanes, library substeps and code take turns, round after round. The
/// library's first turn gathers, and its last, which no code follows, scatters and sums logs.
struct Moment {
  enum class Part : std::uint8_t { BeforeLanes, Lanes, AfterLanes };
  enum class Turn : std::uint8_t { Library, Code };

  Part part;
  std::uint32_t round = 0;
  Turn turn = Turn::Code;

  static Moment library(std::uint32_t round) { return {Part::Lanes, round, Turn::Library}; }
  static Moment code(std::uint32_t round) { return {Part::Lanes, round, Turn::Code}; }
  /// The last moment at which code can compute what is read at this one.
  Moment latest_code() const { return turn == Turn::Code ? *this : code(round - 1); }

  auto operator<=>(const Moment&) const = default;
};

struct NodeTiming {
  /// The first that needs the node. Empty if it is dead.
  std::optional<Sweep> sweep;
  /// Empty if the node is in memory from the start.
  std::optional<Moment> moment;
  /// At another moment than its own, and in the reverse sweep though it belongs to the forward one.
  bool is_read_later = false;
  bool is_read_in_reverse = false;
};

struct KernelTiming {
  std::vector<NodeTiming> nodes;
  /// The last round that has code.
  BySweep<std::uint32_t> last_round = {};

  Moment moment_of(const Kernel& kernel, const Sink& sink, Sweep sweep) const;
};

KernelTiming find_timing(Kernel& kernel);

}  // namespace stanc
