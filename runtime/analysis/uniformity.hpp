// Whether ranks are uniform, by a band that holds their whole ECDF (Säilynoja, Bürkner and Vehtari 2022).
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace stanc {

/// For `count` independent ranks from 0 to `max_rank`. It looks at the ECDF at up to 100 evenly spaced cuts.
class UniformityTest {
 public:
  /// The fewest and the most ranks that may lie below each cut.
  struct Band {
    std::vector<std::size_t> lowest, highest;
  };

  UniformityTest(std::size_t count, std::size_t max_rank);

  /// The share of uniform ranks below each cut. The last is 1.
  std::vector<double> levels() const;
  /// How many ranks lie below each cut. Throws std::invalid_argument for one above the maximum.
  std::vector<std::size_t> counts_below(std::span<const std::size_t> ranks) const;
  /// The narrowest band with equal binomial tails at all cuts that holds uniform ranks with this probability.
  Band band(double probability) const;
  /// The chance that uniform ranks stray as far at some cut. Ranks leave band(p) if it is below 1 - p.
  double p_value(std::span<const std::size_t> ranks) const;

 private:
  double tail(std::size_t cut, std::size_t below, bool upper) const;
  Band band_with_tails(double tail) const;
  double chance_within(const Band& band) const;

  std::size_t count_;
  std::vector<std::size_t> cuts_;
};

}  // namespace stanc
