// mini-stanc simulate: draws of the parameters from the prior, and of the outcomes from those.
#include <fmt/core.h>

#include "cli/fitted_model.hpp"
#include "cli/model_run.hpp"
#include "cli/outcome_folder.hpp"
#include "cli/run_options.hpp"
#include "cli/terminal.hpp"
#include "graph/errors.hpp"
#include "io/text.hpp"
#include "workflow/prior_draws.hpp"
#include "workflow/prior_model.hpp"
#include "workflow/stan_json.hpp"

namespace stanc {
namespace {

class SimulateCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return loader_.options(folder_.options(
        {count_option("--draws", &draws_, "The number of simulations; by default 1000"),
         count_option("--data-sets", &data_sets_,
                      "Also write so many as data-1.json, ..., with their parameters in truth-1.json, ..."),
         observed_option(&observed_), threads_option(&threads_)}));
  }

  std::vector<std::string> examples() const override {
    return {"simulate model.stan --data predictors.json",
            "simulate model.stan --set N=100 --data-sets 10 --output fake"};
  }

  int run() override {
    const int draws = draws_.value_or(std::max(kDefaultDraws, data_sets_.value_or(0)));
    if (data_sets_ > draws) throw std::invalid_argument("--data-sets must be at most --draws");
    const int threads = threads_.value_or(available_threads());
    const std::vector<std::string> observed = split_variables(observed_);
    folder_.check(loader_.data_paths());
    const std::shared_ptr<const checked::Program> program = loader_.program();
    const Simulator simulator(program, loader_.data(*program), {observed, loader_.seed(), Past::Drawn});
    if (data_sets_) {
      simulator.require_whole_observations();
      if (const auto& obstacle = simulator.obstacle_to_data_sets()) throw factors::Underivable(*obstacle);
    }
    PriorDraws prior;
    with_threads(threads, [&] { prior = draw_parameters(simulator.model(), observed, draws); });
    folder_.begin(simulator, OutcomeFolder::Parameters::Written, "simulate", loader_.seed(), threads);
    folder_.write_chain(prior.points, [&](Doubles parameters, const OutcomeDraw& draw) {
      if (written_ < data_sets_) write_data_set(simulator, parameters, draw);
    });
    report_data_sets();
    folder_.finish();
    return 0;
  }

 private:
  static constexpr int kDefaultDraws = 1000;

  PriorDraws draw_parameters(const CompiledModel& model, const std::vector<std::string>& observed,
                             int count) {
    factors::Factors factors = factors::find_factors(model, {observed, factors::DataBranches::Recorded});
    const std::unique_ptr<CompiledModel> prior = prior_model(factors);
    for (const std::string& paragraph : describe_prior(factors)) print_note(paragraph);
    Rng rng(loader_.seed());
    JobProgress progress;
    PriorDraws draws = draw_from_prior(factors, *prior, count, rng, std::ref(progress));
    progress.erase();
    if (!draws.is_ancestral)
      print_note("The parameters cannot be drawn one after another, so NUTS drew them.");
    if (!draws.has_mixed || draws.has_diverged) {
      print_warning(fmt::format("its chains {}, so the draws may be biased; see sample --prior-only",
                                draws.has_mixed ? "had divergences" : "did not mix"));
    }
    if (draws.overflows > 0) {
      print_warning(fmt::format("{} from the prior overflowed and had to be made again, which cuts its tails",
                                count_of(draws.overflows, "draw")));
    }
    return draws;
  }

  void write_data_set(const Simulator& simulator, Doubles parameters, const OutcomeDraw& draw) try {
    if (!draw.rejection.empty()) throw Rejection(draw.rejection);
    const std::string data = data_json(simulator.model().program(), simulator.data_set(draw.replicates));
    folder_.write_json("data", ++written_, data);
    folder_.write_json("truth", written_, parameters_json(simulator.model(), parameters));
  } catch (const EvaluationError& error) {
    if (passed_over_++ == 0) first_fault_ = error.what();
  }

  void report_data_sets() const {
    if (passed_over_ == 0) return;
    const std::string faults = fmt::format("{} gave no data that the program accepts. The first:\n{}",
                                           count_of(passed_over_, "simulation"), first_fault_);
    if (written_ < data_sets_)
      throw EvaluationError(fmt::format("there are only {}; raise --draws, or narrow the priors. {}",
                                        count_of(written_, "data set"), faults));
    print_warning("the data sets leave some out: " + faults);
  }

  ModelLoader loader_;
  OutcomeFolder folder_;
  std::optional<int> draws_, data_sets_, threads_;
  std::vector<std::string> observed_;
  int written_ = 0, passed_over_ = 0;
  std::string first_fault_;
};

}  // namespace

std::unique_ptr<Command> make_simulate_command() { return std::make_unique<SimulateCommand>(); }

}  // namespace stanc
