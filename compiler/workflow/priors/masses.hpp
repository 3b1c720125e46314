// The probability that built-in distributions give to the domains of their variates.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tape/passes/ranges.hpp"
#include "workflow/priors/domains.hpp"

namespace stanc::priors {

/// One row of a built-in density whose variate consists of parameters' elements.
struct Statement {
  Site site;
  std::string family;
  /// Without constants.
  std::vector<Real> variate;
  /// The others. Those that only read data are constants.
  std::vector<Real> arguments;
  /// From T[,].
  Interval truncation = {};
};

/// Each function gives the log of the mass, or nothing if it has no formula for it. The result is a constant
/// wherever symmetry or the support makes it one. A Recorder must be open on the graph.
class Masses {
 public:
  explicit Masses(const Graph& graph) : ranges_(graph) {}

  /// Of one statement over domains that it covers exactly.
  std::optional<Real> of_statement(const Statement& statement,
                                   std::span<const ParameterDomain* const> domains);
  /// Of a statement for each element of one domain, in order.
  std::optional<Real> of_elements(std::span<const Statement* const> statements,
                                  const ParameterDomain& domain);

 private:
  bool is_at_most(Real a, Real b);
  Interval intersection(const Interval& a, const Interval& b);
  std::optional<Real> of_number(const Statement& statement, const Interval& bounds);
  std::optional<Real> of_ordered(std::span<const Statement* const> statements, const Interval& bounds);

  Ranges ranges_;
};

}  // namespace stanc::priors
