#include "cli/density_check.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <ranges>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/fitted_points.hpp"
#include "graph/errors.hpp"
#include "io/stan_csv_reader.hpp"
#include "types/checked_program.hpp"

namespace stanc {
namespace {

constexpr std::size_t kDrawsOfAChain = 12;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool has_unit_vector(const checked::SizedType& type) {
  return type.constraint == ConstraintKind::UnitVector || std::ranges::any_of(type.fields, has_unit_vector);
}

/// The density depends on the length behind a unit vector, which the files do not hold.
bool hides_coordinates(const checked::Program& program) {
  return std::ranges::any_of(program.block(checked::Origin::Parameters),
                             [](const checked::Statement& statement) {
                               return has_unit_vector(std::get<checked::Declaration>(statement.node).type);
                             });
}

/// The constants that could turn the model's log density into the recorded one at every draw so far.
class Offsets {
 public:
  Offsets(const CompiledModel& model, bool jacobian)
      : model_(model), density_(model.log_density(jacobian)), point_(model.dimension()), gradient_(point_) {}

  void add(Doubles parameters, double recorded, double rounding) {
    const double own = log_density(parameters, rounding);
    // What rounding can do shows when the parameters are moved as far again.
    double noise = 0;
    for (int trial = 0; trial < 4; ++trial) {
      std::vector<double> moved(parameters.begin(), parameters.end());
      for (double& x : moved) x *= 1 + std::uniform_real_distribution(-rounding, rounding)(rng_);
      if (const double change = std::abs(log_density(moved, 2 * rounding) - own); std::isfinite(change))
        noise = std::max(noise, change);
    }
    if (!std::isfinite(own)) {
      ++rejected_;
      return;
    }
    // The last term allows for solvers' tolerances.
    const double slack = 10 * noise + rounding * std::abs(recorded) + 2e-3;
    lowest_ = std::max(lowest_, recorded - own - slack);
    highest_ = std::min(highest_, recorded - own + slack);
    ++compared_;
  }

  /// Rounding may put the odd draw outside the density's support.
  bool exist() const { return lowest_ <= highest_ && rejected_ <= compared_; }
  std::size_t compared() const { return compared_; }

 private:
  double log_density(Doubles parameters, double rounding) try {
    model_.unconstrain_draw(parameters, rounding, point_);
    return density_->gradient(point_, gradient_, nullptr);
  } catch (const EvaluationError&) {
    return -kInfinity;
  }

  const CompiledModel& model_;
  std::unique_ptr<LogDensity> density_;
  std::vector<double> point_, gradient_;
  std::minstd_rand rng_;
  double lowest_ = -kInfinity, highest_ = kInfinity;
  std::size_t compared_ = 0, rejected_ = 0;
};

}  // namespace

bool check_log_density(const CompiledModel& model, const FitFiles& files) {
  std::vector<std::size_t> columns = locate_parameters(files, parameter_columns(model));
  const std::size_t count = columns.size();
  auto recorded = std::ranges::find(files.columns(), "log_p__");
  if (recorded == files.columns().end()) recorded = std::ranges::find(files.columns(), "lp__");
  if (recorded == files.columns().end() || count == 0 || hides_coordinates(model.program())) return false;
  columns.push_back(recorded - files.columns().begin());

  std::optional<Offsets> offsets;
  for (const auto& [index, path] : std::views::enumerate(files.paths())) {
    StanCsvReader reader = files.reader(index);
    reader.choose(columns);
    Chain chain{.values = {}, .settings = reader.settings()};
    while (reader.draws_read() < kDrawsOfAChain && reader.read_draw(chain.values)) {
    }
    const std::string& jacobian = chain.settings["jacobian"];
    if (!offsets) offsets.emplace(model, jacobian != "0" && jacobian != "false");
    const double rounding = relative_rounding(chain);
    for (Doubles rest = chain.values; !rest.empty(); rest = rest.subspan(count + 1)) {
      if (std::isfinite(rest[count])) offsets->add(rest.first(count), rest[count], rounding);
    }
    if (offsets->exist()) continue;
    throw std::invalid_argument(fmt::format(
        "this program and these data did not give the draws in {}: their log density there is not "
        "its {}. Give the fitted ones with --model and --data",
        path, *recorded));
  }
  return offsets->compared() > 1;
}

}  // namespace stanc
