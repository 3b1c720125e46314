// The public Model: loading and evaluating.
#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "api/arrays.hpp"
#include "api/model_state.hpp"
#include "data/tables.hpp"

namespace mini_stanc {
namespace {

using stanc::Doubles;
using stanc::MutableDoubles;

/// The cube root of the machine's precision balances rounding against the error of a central difference.
constexpr double kRelativeStep = 6e-6;
/// Apart from the streams of transformed data and of every chain, which may have the same seed.
constexpr std::uint64_t kCallerStream = std::uint64_t{1} << 62;

stanc::DataSet read(const Data& data) {
  if (data.path.empty()) return data.json.empty() ? stanc::DataSet() : stanc::DataSet::from_json(data.json);
  if (!data.json.empty()) throw Error("give either a path or JSON text, not both");
  return stanc::DataSet::load(data.path);
}

void require_size(Doubles values, std::size_t size, const char* what) {
  if (values.size() != size)
    throw Error(fmt::format("{} has {} elements, but needs {}", what, values.size(), size));
}

template <class State>
std::shared_ptr<const State> load(const stanc::FrontEndResult& checked, const stanc::DataSet& data,
                                  const LoadOptions& options) {
  auto state = std::make_shared<State>();
  state->warnings = render(checked.diagnostics, *checked.sources);
  state->on_print = options.print;
  try {
    stanc::MatchedData matched = stanc::match_tables(*checked.program, data);
    state->model =
        stanc::compile(checked.program, matched.data, {.seed = options.seed, .print = options.print});
    state->codings = std::move(matched.codings);
  } catch (const std::runtime_error& error) {
    throw Error(error.what());
  }
  return state;
}

std::vector<double> point_of(const stanc::Model& model, const stanc::DataSet& values) {
  for (const std::string& column : std::span(model.columns()).first(model.parameter_column_count())) {
    const std::string_view name = std::string_view(column).substr(0, column.find_first_of(".:"));
    if (!values.contains(name)) throw Error(fmt::format("the parameter {} has no value", name));
  }
  std::vector<double> point(model.dimension());
  model.unconstrain(values, point);
  return point;
}

}  // namespace

Random::Random(std::uint32_t seed) : state_(stanc::Rng(seed, kCallerStream).state()) {}

stanc::InitSettings init_settings(const InitOptions& options) {
  if (options.radius && !(std::isfinite(*options.radius) && *options.radius >= 0)) {
    throw Error(fmt::format("the radius must be finite and at least 0, but is {}", *options.radius));
  }
  if (options.tries < 1) throw Error(fmt::format("tries must be at least 1, but is {}", options.tries));
  return {.radius = options.radius,
          .values = std::make_shared<const stanc::DataSet>(read(options.values)),
          .tries = options.tries};
}

void Model::State::print(std::string_view lines) const {
  if (lines.empty()) return;
  const std::scoped_lock lock(print_mutex);
  on_print(lines);
}

double Model::State::gradient(Doubles point, MutableDoubles slopes, Jacobian jacobian,
                              std::string* printed) const {
  const bool included = jacobian == Jacobian::Include;
  return with_public_errors([&] {
    const double value = densities[included].with_one(
        [&] { return model->log_density(included); },
        [&](stanc::LogDensity& density) { return density.gradient(point, slopes, printed); });
    if (!std::isfinite(value)) {
      std::ranges::fill(slopes, std::numeric_limits<double>::quiet_NaN());
      model->throw_if_rejected(point, included);
    }
    return value;
  });
}

Model Model::from_file(const std::string& path, const Data& data, const LoadOptions& options) {
  return from_program(Program::from_file(path, options.include_paths), data, options);
}

Model Model::from_text(std::string text, const Data& data, const LoadOptions& options, std::string name) {
  return from_program(Program::from_text(std::move(text), std::move(name), options.include_paths), data,
                      options);
}

Model Model::from_program(const Program& program, const Data& data, const LoadOptions& options) {
  return with_public_errors([&] { return Model(load<State>(program.state_->checked, read(data), options)); });
}

Model Model::from_arrays(const Program& program, const Arrays& data, const LoadOptions& options) {
  return with_public_errors(
      [&] { return Model(load<State>(program.state_->checked, data_set(data, "the data"), options)); });
}

const std::string& Model::warnings() const { return state_->warnings; }
std::size_t Model::dimension() const { return state_->model->dimension(); }
std::vector<std::string> Model::coordinate_names() const { return state_->model->coordinate_names(); }

std::span<const std::string> Model::names(Block last) const {
  const stanc::Model& model = *state_->model;
  const std::span<const std::string> all = model.columns();
  if (last == Block::GeneratedQuantities) return all;
  return all.first(model.parameter_column_count() +
                   (last == Block::Parameters ? 0 : model.transformed_column_count()));
}

double Model::log_density(Doubles point, MutableDoubles gradient, Jacobian jacobian) const {
  require_size(point, dimension(), "the point");
  std::vector<double> unwanted(gradient.empty() ? point.size() : 0);
  if (gradient.empty()) gradient = unwanted;
  require_size(gradient, point.size(), "the gradient");
  return state_->printing(
      [&](std::string* printed) { return state_->gradient(point, gradient, jacobian, printed); });
}

void Model::hessian_times(Doubles point, Doubles vector, MutableDoubles product, Jacobian jacobian) const {
  const std::size_t size = dimension();
  require_size(point, size, "the point");
  require_size(vector, size, "the vector");
  require_size(product, size, "the product");
  double reach = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < size; ++i)
    reach = std::max(reach, std::abs(vector[i]) / std::max(1.0, std::abs(point[i])));
  const double step = kRelativeStep / reach;
  const auto gradient_at = [&](double distance) {
    std::vector<double> moved(size), slopes(size);
    for (std::size_t i = 0; i < size; ++i) moved[i] = point[i] + distance * vector[i];
    state_->gradient(moved, slopes, jacobian, nullptr);
    return slopes;
  };
  const std::vector<double> above = gradient_at(step);
  const std::vector<double> below = gradient_at(-step);
  for (std::size_t i = 0; i < size; ++i) product[i] = (above[i] - below[i]) / (2 * step);
}

void Model::hessian(Doubles point, MutableDoubles matrix, Jacobian jacobian) const {
  const std::size_t size = dimension();
  require_size(point, size, "the point");
  require_size(matrix, size * size, "the matrix");
  std::vector<double> axis(size);
  for (std::size_t i = 0; i < size; ++i) {
    axis[i] = 1;
    hessian_times(point, axis, matrix.subspan(i * size, size), jacobian);
    axis[i] = 0;
    for (std::size_t j = 0; j < i; ++j) {
      matrix[i * size + j] = matrix[j * size + i] = (matrix[i * size + j] + matrix[j * size + i]) / 2;
    }
  }
}

std::vector<double> Model::constrain(Doubles point, Block last, Random* random) const {
  using enum stanc::Computation;
  constexpr std::array kComputations = {OutputsBeforeTransformed, OutputsBeforeGenerated, Outputs};
  require_size(point, dimension(), "the point");
  if (last == Block::GeneratedQuantities && random == nullptr) {
    throw Error("generated quantities need a source of random numbers");
  }
  const auto block = static_cast<std::size_t>(last);
  return with_public_errors([&] {
    return state_->writers[block].with_one([&] { return state_->model->writer_of(kComputations[block]); },
                                           [&](stanc::OutputWriter& writer) {
                                             return state_->printing([&](std::string* printed) {
                                               std::vector<double> values(names(last).size());
                                               std::optional<BorrowedRng> rng;
                                               if (random) rng.emplace(random->state_);
                                               writer.write(point, values, {rng ? &*rng : nullptr, printed});
                                               return values;
                                             });
                                           });
  });
}

std::vector<double> Model::unconstrain(Doubles parameters) const {
  require_size(parameters, names().size(), "the list of parameters");
  std::vector<double> point(dimension());
  with_public_errors([&] { state_->model->unconstrain(parameters, point); });
  return point;
}

std::vector<double> Model::unconstrain(const Data& parameters) const {
  return with_public_errors([&] { return point_of(*state_->model, read(parameters)); });
}

std::vector<double> Model::unconstrain_arrays(const Arrays& parameters) const {
  return with_public_errors([&] { return point_of(*state_->model, data_set(parameters, "the parameters")); });
}

std::vector<double> Model::initial_point(Random& random, const InitOptions& options,
                                         Jacobian jacobian) const {
  const stanc::Model& model = *state_->model;
  return with_public_errors([&] {
    return state_->printing([&](std::string* printed) {
      BorrowedRng rng(random.state_);
      return find_start(model, *model.log_density(jacobian == Jacobian::Include), init_settings(options), rng,
                        printed);
    });
  });
}

}  // namespace mini_stanc
