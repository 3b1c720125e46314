// The log density as a list of terms, each of which belongs to one observation, to the prior or to the
// Jacobian. Sampling never makes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "factors/trace.hpp"

namespace stanc::factors {

/// Something cannot be derived from the program. The message names the line, and says what to write instead.
class Underivable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Factor {
  enum class Role : std::uint8_t {
    Likelihood,
    /// A distribution's function of parameters, or its normaliser. With named observations, also one of other
    /// data.
    Prior,
    /// A term that is written out and reads no observation. It counts as a part of the prior.
    WrittenPrior,
    /// Of the declared constraints, and `jacobian +=`.
    Jacobian,
  };

  /// The log density has weight times term. Two factors may share a node, or be constants.
  Real term;
  double weight;
  Role role;
  /// For the likelihood, a position in Factors::observations.
  std::uint32_t observation;
  /// The statement that added it.
  Site site;
};

/// What is left out at once: an element of the data, or several that share a term, such as a vector with a
/// multivariate density.
struct Observation {
  /// "y[3]", "y[3,1:5]".
  std::string name;
  /// Inputs of the graph, ascending. There are none for a censored value that only has a limit.
  std::vector<NodeId> elements;
};

struct FactorOptions {
  /// Variables of the data or transformed data. By default, all that stand as variates.
  std::vector<std::string> observed = {};
  DataBranches branches = DataBranches::Followed;
  /// If false, a program in which nothing is observed has factors too.
  bool needs_observations = true;
  /// Whether the placeholders in missing cells count as observations.
  bool keeps_gaps = false;
  /// Whether the observations that share int parameters make one, if there are several such sites.
  bool joins_sites = false;
};

/// "file:line:column", and the start of that piece of source.
std::string describe_site(const checked::Program& program, Site site);

/// It refers to the model.
struct Factors {
  const CompiledModel& model;
  Trace trace;
  /// They sum to the log density, with its Jacobian.
  std::vector<Factor> factors = {};
  /// In the order of the data.
  std::vector<Observation> observations = {};
  /// The positions in trace.data of the variables that hold observations.
  std::vector<std::size_t> observed = {};
  /// The inputs for missing cells whose observations are left out.
  std::vector<NodeId> gaps = {};

  std::string describe(Site site) const;
  /// "y (100), z (20)"
  std::string describe_observed() const;
};

/// Throws Underivable if a term cannot be attributed or nothing is observed, and std::invalid_argument for an
/// unknown name.
Factors find_factors(const CompiledModel& model, const FactorOptions& options = {});

}  // namespace stanc::factors
