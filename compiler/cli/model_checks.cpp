#include "cli/model_checks.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "cli/fit_loader.hpp"
#include "cli/progress.hpp"
#include "workflow/cross_validation.hpp"
#include "workflow/predictive_checks.hpp"

namespace stanc {
namespace {

// A report should take seconds and modest memory. These count values over all draws.
constexpr std::size_t kMostCoordinates = 50'000'000;
constexpr std::size_t kMostLogLikelihoods = 100'000'000;

class ModelChecker {
 public:
  ModelChecker(FittedModel& model, FitFiles& files, const ModelCheckOptions& options, ReportOptions& report)
      : fitted_(model), files_(files), options_(options), report_(report), observed_(options.observed) {}

  void run() {
    const std::vector<std::size_t> terms = written_log_likelihood(files_.columns(), options_.log_likelihood);
    std::vector<std::size_t> replicates;
    if (options_.replicated) replicates = matching_columns(files_, options_.predictive, *options_.replicated);

    std::string underived;
    try {
      const FitOrigin origin = read_origin(files_);
      report_.is_prior = origin.is_prior_only;
      if (origin.method != "optimize") find_factors();
    } catch (const UnknownObservation&) {
      throw;
    } catch (const std::exception& error) {
      factors_.reset();
      underived = error.what();
    }
    const bool derives_checks = options_.predictive.empty();
    const bool derives_loo = terms.empty() && !report_.is_prior;
    if (!underived.empty() && (derives_checks || derives_loo)) {
      omit(derives_checks && derives_loo ? "predictive checks and cross-validation"
           : derives_checks              ? "predictive checks"
                                         : "cross-validation",
           underived);
    }
    if (!report_.is_prior) cross_validate(terms);
    if (!replicates.empty()) check_written(replicates, terms);
    if (derives_checks && factors_) check_derived();
  }

 private:
  struct UnknownObservation : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
  };

  void omit(std::string_view part, std::string_view reason) {
    report_.omissions.push_back(fmt::format("This report leaves out {}: {}.", part, reason));
  }

  void find_factors() {
    const CompiledModel& model = fitted_.load(files_);
    const checked::Program& program = model.program();
    const bool has_data = !program.block(checked::Origin::Data).empty() ||
                          !program.block(checked::Origin::TransformedData).empty();
    if (observed_.empty() && (!has_data || model.dimension() == 0)) return;
    const std::size_t first = 0;
    const Draws draws = files_.read({&first, 1});
    if (model.dimension() * draws.chains.size() * draws.common_rows() > kMostCoordinates) {
      throw std::runtime_error(
          "the draws of its parameters would take too much memory. Use mini-stanc loo and mini-stanc "
          "predict, or a fit with fewer draws");
    }
    try {
      factors_.emplace(factors::find_factors(model, {.observed = observed_, .joins_sites = true}));
    } catch (const std::exception& error) {
      if (observed_.empty()) throw;
      if (!options_.may_be_other_data) {
        if (dynamic_cast<const std::invalid_argument*>(&error) != nullptr)
          throw UnknownObservation(error.what());
        throw;
      }
      observed_.clear();
      factors_.emplace(factors::find_factors(model, {.joins_sites = true}));
    }
    points_ = fitted_.points(files_);
  }

  void cross_validate(std::span<const std::size_t> terms) {
    try {
      if (!terms.empty()) {
        report_.loo = leave_one_out(files_, terms, report_.threads);
      } else if (factors_) {
        if (factors_->observations.size() * points_.size() > kMostLogLikelihoods)
          return omit("cross-validation", "with so many observations it is slow. Run mini-stanc loo");
        report_.loo = stanc::cross_validate(
            Pointwise(*factors_, points_),
            {.matching = Matching::Never, .threads = report_.threads, .progress = std::ref(progress_)});
      }
    } catch (const std::exception& error) {
      if (!options_.log_likelihood.empty()) throw;
      omit("cross-validation", error.what());
    }
    if (report_.loo)
      report_.loo->remedy =
          "mini-stanc loo mends such estimates by moment matching, and with --refit by refits.";
  }

  PredictiveSettings settings() { return {report_.is_prior, report_.threads, std::ref(progress_)}; }

  void check_written(std::span<const std::size_t> replicates, std::span<const std::size_t> terms) {
    const DataSeries& data = options_.replicated.value();
    WrittenReplicates written{data.name, data.values, replicates};
    if (factors_) {
      written.factors = &*factors_;
      written.points = &points_;
    }
    // The model block shows whose terms are whose, which log_lik does not.
    if (terms.size() == replicates.size() && (!factors_ || !options_.log_likelihood.empty()))
      written.log_likelihood = terms;
    try {
      report_.checks = {check_written_predictions(files_, written, settings())};
    } catch (const factors::Underivable& error) {
      omit("LOO-PIT", error.what());
      written.factors = nullptr;
      report_.checks = {check_written_predictions(files_, written, settings())};
    }
  }

  void check_derived() {
    // Its memory is of more use to the replicates.
    const CompiledModel& model = factors_.value().model;
    factors_.reset();
    try {
      report_.checks = check_predictions(Replicator(model, {observed_}), points_, settings());
    } catch (const std::exception& error) {
      omit("predictive checks",
           fmt::format("{}. Replicates that the program has are shown with --observed y --predictive y_rep",
                       error.what()));
    }
  }

  FittedModel& fitted_;
  FitFiles& files_;
  const ModelCheckOptions& options_;
  ReportOptions& report_;
  std::vector<std::string> observed_;
  std::optional<factors::Factors> factors_;
  PosteriorPoints points_;
  JobProgress progress_;
};

}  // namespace

void add_model_checks(FittedModel& model, FitFiles& files, const ModelCheckOptions& options,
                      ReportOptions& report) {
  ModelChecker(model, files, options, report).run();
}

}  // namespace stanc
