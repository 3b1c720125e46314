// mini-stanc pathfinder: approximate draws from along the optimiser's paths.
#include <algorithm>

#include "cli/model_run.hpp"

namespace stanc {
namespace {

class PathfinderCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return run_.options(
        {count_option("--draws", &settings_.draws, "The number of draws"),
         {.names = "--paths",
          .target = &paths_,
          .help = "The number of paths, each from its own start",
          .minimum = 1,
          .maximum = 10'000},
         count_option("--iterations", &settings_.optimiser.iterations, "The most steps on a path"),
         count_option("--history", &settings_.optimiser.history,
                      "How many steps shape the covariance; more capture more correlations"),
         run_.init_option()});
  }

  std::vector<std::string> examples() const override {
    return {"pathfinder models/logistic/model.stan --data models/logistic/data.json --paths 8"};
  }

  int run() override {
    const Model& model = run_.load();
    if (model.dimension() == 0) return run_.simulate(settings_.draws);
    settings_.draws_per_path = std::max(settings_.draws_per_path, settings_.draws);
    check_pathfinder_size(paths_, settings_, "--paths times --draws");
    settings_.threads = run_.threads();
    run_.describe({{"method", "pathfinder"},
                   {"num_paths", std::to_string(paths_)},
                   {"num_draws", std::to_string(settings_.draws_per_path)},
                   {"num_psis_draws", std::to_string(settings_.draws)}},
                  {"lp_approx__", "lp__", "path__"});
    return run_.finish(
        pathfinder(model, run_.starts(paths_), settings_, run_.rng(), run_.sink(), run_.listener()));
  }

 private:
  ModelRun run_;
  PathfinderSettings settings_;
  int paths_ = 4;
};

}  // namespace

std::unique_ptr<Command> make_pathfinder_command() { return std::make_unique<PathfinderCommand>(); }

}  // namespace stanc
