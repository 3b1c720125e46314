// The switches along paths that were traced before. They save tracing again, and change no result.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "solvers/path_conditions.hpp"
#include "solvers/switches.hpp"

namespace stanc::solvers {

/// Solves take much the same paths in much the same order, so it looks only near the last that it gave.
class KnownPaths {
 public:
  /// For the first path of a solve, it looks near the first of the last solve.
  void begin();
  std::shared_ptr<const Switches> switches_for(const Outline& outline, Doubles inputs,
                                               std::size_t state_count);

 private:
  struct Entry {
    PathConditions conditions;
    std::shared_ptr<const Switches> switches;
  };

  bool seek(Doubles inputs);
  void keep(Entry entry);

  std::vector<std::shared_ptr<const Entry>> entries_;
  std::size_t present_ = 0, first_ = 0;
  bool is_first_ = true;
  /// In nodes.
  std::size_t weight_ = 0;
};

}  // namespace stanc::solvers
