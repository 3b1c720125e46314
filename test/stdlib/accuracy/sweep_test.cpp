// Holds every density and distribution function in the registry, and the special functions under them,
// against high precision. MINI_STANC_SWEEP sets the number of points for each, and --gtest_random_seed picks
// others.
#include <cfloat>
#include <cstdlib>
#include <numeric>
#include <regex>

#include <fmt/ranges.h>

#include "stdlib/accuracy/references.hpp"
#include "stdlib/accuracy/subjects.hpp"
#include "stdlib/built_in.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

constexpr double kValueTolerance = 1e-9;
constexpr double kGradientTolerance = 1e-7;
/// An error is also allowed if moving each argument by this share of itself would cause it.
constexpr double kRoundings = 100 * DBL_EPSILON;
/// Results nearer than this to 0 or to overflow are not judged.
constexpr double kTiniest = 1e-280;

/// The GLMs and these other densities are made of those that are swept, or rest on solvers with tolerances of
/// their own.
const std::regex kNotSwept(".*_glm_lp.f|multi_gp.*|gaussian_dlm_obs_lpdf|lkj_cov_lpdf|laplace_.*|wiener_.*");

std::vector<std::string> swept_names() {
  const std::regex probability_function(".*_(lpdf|lpmf|cdf|lcdf|lccdf)");
  std::vector<std::string> names = special_function_names();
  for (const std::string& name : standard_library().names()) {
    if (std::regex_match(name, probability_function) && !std::regex_match(name, kNotSwept))
      names.push_back(name);
  }
  return names;
}

int point_count() {
  const char* wanted = std::getenv("MINI_STANC_SWEEP");
  return wanted != nullptr ? std::atoi(wanted) : 50;
}

double total_size(const Numbers& terms, double power = 1) {
  double total = 0;
  for (const double term : terms) total += std::pow(std::abs(term), power);
  return total;
}

/// A point, the right answers there, and how far from them a result may be.
struct Trial {
  Numbers point;
  double value;
  Numbers gradient;
  double value_margin;
  Numbers gradient_margins;
};

Trial direct_trial(const Subject& subject, const Numbers& point, const Reference& right) {
  const double size = std::abs(right.value);
  const double unit = (subject.is_log_scale ? 1 : std::min(1.0, size)) + kTiniest;
  const double sensitivity = total_size(right.gradient);
  Trial trial{
      point, right.value, right.gradient, kValueTolerance * (unit + size) + kRoundings * sensitivity, {}};
  for (std::size_t k = 0; k < point.size(); ++k) {
    // The mixed second derivatives are taken to be of the size of the geometric means of the pure ones.
    const double bending = std::sqrt(std::abs(right.curvature[k])) * total_size(right.curvature, 0.5);
    trial.gradient_margins.push_back(kGradientTolerance * (unit + std::abs(right.gradient[k])) +
                                     kRoundings * (size + sensitivity + bending));
  }
  return trial;
}

/// By implicit differentiation. There is none where the forward value, as rounded, hardly fixes the root.
std::optional<Trial> inverse_trial(const Numbers& point, const Reference& forward) {
  const double root = point.back();
  const double slope = forward.gradient.back();
  Trial trial{point, root, {}, 0, {}};
  trial.point.back() = forward.value;
  for (const double in_shape : forward.gradient) trial.gradient.push_back(-in_shape * root / slope);
  trial.gradient.back() = forward.value * root / slope;
  const double uncertainty = kRoundings * (1 + total_size(trial.gradient) / std::abs(root));
  const double drift = uncertainty * (1 + total_size(forward.curvature) / std::abs(slope));
  if (!(drift < 1e-3 && std::abs(forward.value) > kTiniest)) return std::nullopt;
  trial.value_margin = (kValueTolerance + uncertainty) * std::abs(root);
  trial.gradient_margins.assign(point.size(), (kGradientTolerance + drift) * total_size(trial.gradient));
  return trial;
}

class Accuracy : public testing::TestWithParam<std::string> {
 protected:
  Real result(Reals point) const { return built_in(GetParam(), subject->arguments(point)).scalar(); }

  /// None for a point that is refused, or that has no reference.
  std::optional<Trial> draw_trial() {
    const Numbers point = subject->draw(rng);
    const bool is_inverse = !subject->inverse_of.empty();
    if (!is_inverse && !complaint([&] { result(std::vector<Real>(point.begin(), point.end())); }).empty())
      return std::nullopt;
    const std::optional<Reference> right =
        reference(is_inverse ? subject->inverse_of : GetParam(), point, subject->is_real);
    if (!right || std::abs(right->value) > 1e-30 / kTiniest) return std::nullopt;
    return is_inverse ? inverse_trial(point, *right) : direct_trial(*subject, point, *right);
  }

  /// Formulas differ with what is constant, and a tape runs `copies` of one as lanes.
  void expect_right_on_tape(const Trial& trial, const std::vector<bool>& varies, int copies) const {
    SCOPED_TRACE(fmt::format("{} copies, varying {}", copies, fmt::join(varies, " ")));
    const std::size_t size = trial.point.size();
    const Formula formula = [&](Reals inputs) {
      std::vector<Real> terms;
      for (int copy = 0; copy < copies; ++copy) {
        std::vector<Real> point(trial.point.begin(), trial.point.end());
        for (std::size_t k = 0; k < size; ++k)
          if (varies[k]) point[k] = inputs[copy * size + k];
        terms.push_back(result(point));
      }
      return std::vector{sum(terms)};
    };
    Numbers inputs;
    for (int copy = 0; copy < copies; ++copy)
      inputs.insert(inputs.end(), trial.point.begin(), trial.point.end());
    Numbers gradient(inputs.size());
    Workspace workspace(Tape(record(inputs.size(), formula), TapeMode::LogDensity));
    ASSERT_NEAR(workspace.gradient(inputs, gradient) / copies, trial.value, trial.value_margin);
    for (std::size_t k = 0; k < size; ++k) {
      if (!varies[k] || !subject->is_real[k]) continue;
      ASSERT_NEAR(trial.point[k] * gradient[k], trial.gradient[k], trial.gradient_margins[k])
          << "argument " << k;
    }
  }

  void expect_right(const Trial& trial) {
    SCOPED_TRACE(fmt::format("{}({})", GetParam(), fmt::join(trial.point, ", ")));
    ASSERT_NEAR(result(std::vector<Real>(trial.point.begin(), trial.point.end())).constant(), trial.value,
                trial.value_margin);
    std::vector<bool> some;
    for (const bool is_real : subject->is_real) some.push_back(rng.uniform() < (is_real ? 0.5 : 0.2));
    expect_right_on_tape(trial, subject->is_real, 5);
    expect_right_on_tape(trial, some, 1);
  }

  std::optional<Subject> subject = subject_named(GetParam());
  Rng rng{static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed)),
          std::accumulate(GetParam().begin(), GetParam().end(), std::uint64_t{0},
                          [](std::uint64_t hash, char c) { return (31 * hash + c) % 65521; })};
};

TEST_P(Accuracy, IsThatOfItsArguments) {
  ASSERT_TRUE(subject) << "it needs points in subjects.cpp";
  ASSERT_TRUE(has_reference(subject->inverse_of.empty() ? GetParam() : subject->inverse_of))
      << "it needs a definition in references.cpp";
  for (int judged = 0, drawn = 0; judged < point_count(); ++drawn) {
    ASSERT_LT(drawn, 30 + 4 * point_count()) << "too few points can be judged";
    if (const std::optional<Trial> trial = draw_trial()) {
      expect_right(*trial);
      ++judged;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Registry, Accuracy, testing::ValuesIn(swept_names()),
                         [](const testing::TestParamInfo<std::string>& name) { return name.param; });

}  // namespace
}  // namespace stanc
