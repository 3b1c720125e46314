// The terms that a run of the program has added to the log density.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "graph/real.hpp"

namespace stanc::eval {

class Target {
 public:
  void add(Real term) { terms_.push_back(term); }
  std::size_t term_count() const { return terms_.size(); }
  Real sum_from(std::size_t first_term) const { return sum(Reals(terms_).subspan(first_term)); }

  /// What target() gives. It adds only the terms since the last reading, so a loop of readings takes linear
  /// time.
  Real read() {
    const auto [read, earlier] = readings_.empty() ? std::pair<std::size_t, Real>(0, 0.0) : readings_.back();
    if (read == terms_.size()) return earlier;
    const Real later = sum_from(read);
    return readings_.emplace_back(terms_.size(), read == 0 ? later : earlier + later).second;
  }

  void forget_from(std::size_t first_term) {
    terms_.resize(first_term);
    while (!readings_.empty() && readings_.back().first > first_term) readings_.pop_back();
  }

 private:
  std::vector<Real> terms_;
  /// For each reading: how many terms there were, and their sum.
  std::vector<std::pair<std::size_t, Real>> readings_;
};

}  // namespace stanc::eval
