// What a prediction must keep from the fitted data. Parameters mean what they do only with the centres and
// scales that were fitted, such as the means that brms takes from its predictors.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "eval/compile.hpp"
#include "workflow/data_flow.hpp"

namespace stanc {

/// The results of calls such as mean(x) in transformed data, on the fitted data.
struct Summaries {
  /// For each call, one value for each time that it ran.
  std::map<Site, std::vector<double>> values = {};
};

/// Finds the summaries of all rows of the variables in which `changed` differs from `fitted`. Throws
/// Underivable if the observations depend on several of those rows in any other way. `model` is of `fitted`.
Summaries find_summaries(const CompiledModel& model, const DataSet& fitted, const DataSet& changed,
                         std::uint64_t seed);

/// An observer of calls alone.
class CallObserver : public eval::Observer {
 public:
  void begin(eval::Frame&) override {}
  const Value* constants_of(checked::Slot) const override { return nullptr; }
  void note_block_with_data() override {}
  void enter(const checked::Statement&, const eval::Frame&) override {}
  void leave() override {}
  Real increment(Real term, bool) override { return term; }
};

/// Answers those calls with their kept results, for one run of transformed data.
class SummaryReplay final : public CallObserver {
 public:
  explicit SummaryReplay(const Summaries& summaries) : summaries_(summaries) {}

  std::optional<Value> call(eval::Interpreter& interpreter, const checked::Expression& expression) override;
  /// Throws Underivable if a call with several results has run another number of times.
  void finish(const checked::Program& program) const;

 private:
  const Summaries& summaries_;
  std::map<Site, std::size_t> counts_;
};

}  // namespace stanc
