// mini-stanc variational: draws from the normal that is closest to the posterior.
#include <fmt/core.h>

#include "cli/model_run.hpp"
#include "cli/terminal.hpp"

namespace stanc {
namespace {

class VariationalCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return run_.options(
        {{.names = "--algorithm",
          .target = &algorithm_,
          .help = "Independent coordinates, or any covariance",
          .choices = {"meanfield", "fullrank"}},
         count_option("--draws", &settings_.draws, "The number of draws"),
         {.names = "--elbo-draws",
          .target = &settings_.elbo_draws,
          .help = "How many fixed draws estimate the ELBO; more are slower and more exact",
          .minimum = 2,
          .maximum = 100'000},
         count_option("--iterations", &settings_.optimiser.iterations, "The most steps to take"),
         run_.init_option()});
  }

  std::vector<std::string> examples() const override {
    return {"variational models/logistic/model.stan --data models/logistic/data.json --algorithm fullrank"};
  }

  int run() override {
    const Model& model = run_.load();
    if (model.dimension() == 0) return run_.simulate(settings_.draws);
    settings_.full_rank = algorithm_ == "fullrank";
    run_.describe({{"method", "variational"},
                   {"algorithm", algorithm_},
                   {"iter", std::to_string(settings_.optimiser.iterations)},
                   {"output_samples", std::to_string(settings_.draws)}},
                  {"lp__", "log_p__", "log_g__"});
    const VariationalFit fit = run_.on_threads([&] {
      return variational(model, run_.starts(1)[0], settings_, run_.rng(), run_.sink(), run_.listener());
    });
    say("The ELBO is {:.2f} after {} iterations.\n", fit.elbo, fit.iterations);
    run_.finish(fit.quality);
    if (fit.status == OptimiserStatus::Converged) return 0;
    flush_standard_output();
    print_error("this is not the best approximation: " + describe_failure(fit.status, fit.iterations));
    return 1;
  }

 private:
  ModelRun run_;
  VariationalSettings settings_;
  std::string algorithm_ = "meanfield";
};

}  // namespace

std::unique_ptr<Command> make_variational_command() { return std::make_unique<VariationalCommand>(); }

}  // namespace stanc
