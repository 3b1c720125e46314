// Draws replicates of a model's observations from its factors, so that the program needs no y_rep.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "factors/factors.hpp"
#include "graph/rng.hpp"

namespace stanc {

/// What an observation that depends on earlier ones, as in an autoregression, is drawn from.
enum class Past : std::uint8_t {
  /// Their observed values, as predictive checks and LOO-PIT need.
  Observed,
  /// Their replicates, which makes a whole new data set.
  Drawn,
};

struct ReplicateOptions {
  /// As in FactorOptions.
  std::vector<std::string> observed = {};
  Past past = Past::Observed;
  /// As in FactorOptions.
  bool keeps_gaps = false;
};

/// One element of the data that gets replicates.
struct ReplicatedElement {
  /// An input of the trace, which Trace::name_of() names.
  NodeId input;
  /// A position in Trace::data, and then one in that variable's Value::reals().
  std::uint32_t variable, index;
  /// A position in Factors::observations.
  std::uint32_t observation;
  double observed;
  /// `observed` is only a limit. The replicate is of the value before censoring.
  bool is_censored;
  /// Its term has a weight. The replicate is one observation of weight 1.
  bool is_weighted;
};

/// Immutable, and shared between threads. It refers to the model.
class Replicator {
 public:
  /// Throws Underivable for an observation that cannot be drawn, and whatever find_factors() throws.
  explicit Replicator(const CompiledModel& model, const ReplicateOptions& options = {});
  Replicator(Replicator&&) noexcept;
  ~Replicator();

  /// With both arms of conditions on the observations. They serve for log likelihoods too.
  const factors::Factors& factors() const;
  /// In the order of the data.
  const std::vector<ReplicatedElement>& elements() const;
  /// What the user should know about the replicates, a sentence each.
  std::vector<std::string> notes() const;
  /// The inputs of the trace whose given values the replicates depend on, ascending: an observed past, the
  /// first values of a series, the counts that make up a multinomial's total.
  const std::vector<NodeId>& given_inputs() const;

  /// One thread's memory for drawing. It refers to the Replicator.
  class Drawer {
   public:
    explicit Drawer(const Replicator& replicator);
    Drawer(Drawer&&) noexcept;
    ~Drawer();

    /// Fills one value for each of elements(), at a point of the model or of its joint one. Throws
    /// Underivable if a term turns out not to be a distribution there, and Rejection if an argument is out of
    /// range.
    void draw(Doubles point, Rng& rng, MutableDoubles replicates);

   private:
    struct State;
    std::unique_ptr<State> state_;
  };

 private:
  struct Plan;
  std::unique_ptr<const Plan> plan_;
};

}  // namespace stanc
