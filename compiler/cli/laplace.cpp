// mini-stanc laplace: draws from the normal approximation at the mode.
#include <stdexcept>

#include "cli/model_run.hpp"

namespace stanc {
namespace {

class LaplaceCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return run_.options(
        {count_option("--draws", &draws_, "The number of draws"),
         {"--no-jacobian", &without_jacobian_,
          "Approximate around the mode on the declared scale, as for standard errors"},
         count_option("--iterations", &settings_.iterations, "The most steps to take towards the mode"),
         run_.init_option()});
  }

  std::vector<std::string> examples() const override {
    return {"laplace models/logistic/model.stan --data models/logistic/data.json --draws 4000"};
  }

  int run() override {
    const Model& model = run_.load();
    if (model.dimension() == 0) return run_.simulate(draws_);
    const bool jacobian = !without_jacobian_;
    const Mode mode = run_.on_threads(
        [&] { return find_mode(model, jacobian, run_.starts(1)[0], settings_, run_.listener()); });
    if (mode.status != OptimiserStatus::Converged) {
      throw std::runtime_error("found no mode: " + describe_failure(mode.status, mode.iterations));
    }
    run_.describe(
        {{"method", "laplace"}, {"jacobian", jacobian ? "1" : "0"}, {"draws", std::to_string(draws_)}},
        {"log_p__", "log_q__"});
    return run_.finish(run_.on_threads([&] {
      return laplace(model, jacobian, mode.point, draws_, run_.rng(), run_.sink(), run_.listener());
    }));
  }

 private:
  ModelRun run_;
  OptimiserSettings settings_;
  int draws_ = 1000;
  bool without_jacobian_ = false;
};

}  // namespace

std::unique_ptr<Command> make_laplace_command() { return std::make_unique<LaplaceCommand>(); }

}  // namespace stanc
