// Long sums of products, such as `a + b1 * x1 + b2 * x2 + ...`, recorded as one dot product instead of two
// nodes for each term. That changes the order of the additions. So the totals are reported, and unless
// find_roundings() leaves them all free, the program is recorded again without this short cut.
#pragma once

#include <cstddef>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/recording.hpp"
#include "graph/value.hpp"
#include "types/checked_program.hpp"

namespace stanc::eval {

class Interpreter;

/// One term of a + b * x - ...
struct Summand {
  const checked::Expression* term;
  /// Set if the term is a product, element by element.
  const checked::BuiltinCall* product;
  bool is_subtracted;
  /// Of the addition.
  Site site;
};

class LongSums {
 public:
  /// Calls at later sites are never regrouped.
  explicit LongSums(std::size_t site_count) : may_be_one_(site_count, true) {}

  /// The terms, if the call is such a sum.
  std::span<const Summand> summands(const checked::BuiltinCall& call, Site site) {
    if (site >= may_be_one_.size() || !may_be_one_[site]) return {};
    return find(call, site);
  }

 private:
  std::span<const Summand> find(const checked::BuiltinCall& call, Site site);

  /// For each site, until it proves not to be one.
  std::vector<bool> may_be_one_;
  std::unordered_map<Site, std::vector<Summand>> known_;
};

Value add_up(Interpreter& interpreter, std::span<const Summand> summands, Kind kind);

}  // namespace stanc::eval
