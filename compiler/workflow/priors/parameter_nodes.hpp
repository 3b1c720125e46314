// Which nodes of a trace are the parameters' elements, and which parameters the others read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "factors/factors.hpp"

namespace stanc::priors {

/// Parameters count in the order of their declarations. It knows the nodes that there were when it was made.
class ParameterNodes {
 public:
  /// What lies beneath a node, short of the parameters' own bounds.
  struct Contents {
    /// The first and the last parameter.
    std::uint32_t first = UINT32_MAX, last = 0;
    /// Rows of distributions' functions.
    bool has_density = false, has_tail = false;

    bool varies() const { return first <= last; }
    std::optional<std::uint32_t> sole() const { return first == last ? std::optional(first) : std::nullopt; }
    friend Contents operator|(const Contents& a, const Contents& b) {
      return {std::min(a.first, b.first), std::max(a.last, b.last), a.has_density || b.has_density,
              a.has_tail || b.has_tail};
    }
  };

  explicit ParameterNodes(const factors::Factors& factors);

  std::size_t size() const { return declarations_.size(); }
  const checked::Declaration& declaration(std::size_t parameter) const { return *declarations_[parameter]; }
  const std::string& name(std::size_t parameter) const { return names_[parameter]; }

  bool is_element(Real x) const { return !x.is_constant() && is_element_[x.node()]; }
  Contents operator()(Real x) const { return x.is_constant() ? Contents{} : contents_[x.node()]; }
  Contents operator()(std::span<const Value> values) const;

 private:
  std::vector<const checked::Declaration*> declarations_;
  std::vector<std::string> names_;
  std::vector<bool> is_element_;
  std::vector<Contents> contents_;
};

std::vector<Real> reals_of(std::span<const Value> values);

inline bool is_prior(const factors::Factor& factor) {
  return factor.role == factors::Factor::Role::Prior || factor.role == factors::Factor::Role::WrittenPrior;
}

}  // namespace stanc::priors
