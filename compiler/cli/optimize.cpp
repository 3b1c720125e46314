// mini-stanc optimize: the point of highest density.
#include <array>

#include <fmt/core.h>

#include "cli/model_run.hpp"
#include "cli/terminal.hpp"

namespace stanc {
namespace {

class OptimizeCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return run_.options(
        {{"--jacobian", &jacobian_, "Find the mode on the unconstrained scale, not on the declared one"},
         count_option("--iterations", &settings_.iterations, "The most steps to take"),
         {.names = "--tolerance",
          .target = &settings_.tolerance,
          .help = "Check for a mode once a step gains less log density than this",
          .minimum = 0},
         run_.init_option()});
  }

  std::vector<std::string> examples() const override {
    return {"optimize models/logistic/model.stan --data models/logistic/data.json",
            "optimize model.stan --data data.json --jacobian --init start.json"};
  }

  int run() override {
    const Model& model = run_.load();
    if (model.dimension() == 0) return run_.simulate(1);
    const Mode mode = run_.on_threads(
        [&] { return find_mode(model, jacobian_, run_.starts(1)[0], settings_, run_.listener()); });
    const bool converged = mode.status == OptimiserStatus::Converged;
    run_.describe({{"method", "optimize"},
                   {"algorithm", "lbfgs"},
                   {"jacobian", jacobian_ ? "1" : "0"},
                   {"iter", std::to_string(settings_.iterations)},
                   {"save_iterations", "0"}},
                  {"lp__", "converged__"});
    run_.sink()(std::array{mode.log_density, converged ? 1.0 : 0.0}, mode.point);
    say("The log density is {:.6f} after {} iterations.\n", mode.log_density, mode.iterations);
    run_.finish();
    if (converged) return 0;
    flush_standard_output();
    print_error("this is not a mode: " + describe_failure(mode.status, mode.iterations));
    return 1;
  }

 private:
  ModelRun run_;
  OptimiserSettings settings_;
  bool jacobian_ = false;
};

}  // namespace

std::unique_ptr<Command> make_optimize_command() { return std::make_unique<OptimizeCommand>(); }

}  // namespace stanc
