// The series are those of Navarro and Fuss (2009) for the density, and of Blurton, Kesselmeier and Gondan
// (2012) for the distribution function. Each has a form for short times and one for long times; both are cut
// off at rounding error, and the quadrature has a fixed tolerance, so a call's `precision` is only checked.
#include "distributions/wiener.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include <boost/math/quadrature/gauss_kronrod.hpp>

#include "distributions/elementwise.hpp"
#include "distributions/terms.hpp"
#include "registry/registry.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

using std::numbers::pi;

/// Scaled times below this are short.
constexpr double kShortTime = 0.25;
constexpr int kLongTimeTerms = 5;
constexpr int kShortTimeTerms = 6;

/// A passage in units where the boundaries are 1 apart and the variance grows by 1 in unit time.
struct Passage {
  Real time;
  /// From the start to the boundary that is reached.
  Real distance;
  /// Towards that boundary.
  Real drift;

  /// The short-time series sum over reflections of the start in the boundaries, with alternating signs.
  Real image_distance(int image) const {
    return image % 2 == 0 ? distance + image : (image + 1.0) - distance;
  }
};

/// The log of exp(log_remainder) plus the sum of (-1)^j exp(log_term(j)).
template <class LogTerm>
Real log_alternating_sum(const LogTerm& log_term, Real log_remainder = -kInfinity) {
  static_assert(kShortTimeTerms % 2 == 0);
  const Real first = log_term(0);
  Real rest = log_remainder.is(-kInfinity) ? 0.0 : exp(log_remainder - first);
  for (int j = kShortTimeTerms - 1; j > 0; --j) rest = exp(log_term(j) - first) - rest;
  return first + log1m(rest);
}

/// The log of the sum of weight(k pi) k pi sin(k pi distance) exp(-(k pi)^2 time / 2).
template <class Weight>
Real log_mode_sum(const Passage& passage, const Weight& weight) {
  Real total = 0.0;
  for (int k = 1; k <= kLongTimeTerms; ++k) {
    const double frequency = k * pi;
    const Real decay = k == 1 ? 1.0 : exp(0.5 * (pi * pi - frequency * frequency) * passage.time);
    total += weight(frequency) * frequency * sin(frequency * passage.distance) * decay;
  }
  return log(total) - 0.5 * pi * pi * passage.time;
}

/// The drift is normal across trials, with standard deviation `drift_sd`.
Real log_density(const Passage& passage, Real drift_sd) {
  const auto [time, distance, drift] = passage;
  const Real log_images = log_alternating_sum([&](int image) {
    const Real reach = passage.image_distance(image);
    return log(reach) - 0.5 * square(reach) / passage.time;
  });
  const Real without_drift = select(time < kShortTime, log_images - 1.5 * log(time) - kLogSqrtTwoPi,
                                    log_mode_sum(
                                        passage, [](double) { return 1.0; }));
  const Real exponent = drift * (distance - 0.5 * drift * time);
  if (drift_sd.is(0)) return without_drift + exponent;
  const Real spread = square(drift_sd) * time;
  return without_drift + (exponent + 0.5 * square(drift_sd * distance)) / (1.0 + spread) -
         0.5 * log1p(spread);
}

/// log(sinh(x) / x), which is smooth at 0.
Real log_sinhc(Real x) {
  const Real size = abs(x);
  return select(size < 1e-3, square(x) * (1.0 / 6 - square(x) / 180.0),
                size + log(-expm1(-2.0 * size) / (2.0 * size)));
}

/// The lower and upper tails add up to the probability of reaching this boundary at all.
Real log_tail(Tail tail, const Passage& passage) {
  const auto [time, distance, drift] = passage;
  // All but the factor exp(drift * distance) is even in the drift.
  const Real speed = abs(drift);
  const Real travel = speed * time;
  const Real sd = sqrt(time);
  const Real log_ever = log1m(distance) + log_sinhc(drift * (1.0 - distance)) - log_sinhc(drift);
  const Real log_late =
      log_mode_sum(passage, [&](double frequency) { return 2.0 / (square(speed) + frequency * frequency); }) -
      0.5 * speed * travel;
  // Each image contributes a tail of an inverse Gaussian.
  const auto log_image = [&](int image) {
    const Real reach = passage.image_distance(image);
    const Real direct = normal_tail(tail, (travel - reach) / sd) - reach * speed;
    const Real reflected = log_Phi(-(travel + reach) / sd) + reach * speed;
    return tail == Tail::Lower ? log_sum_exp(direct, reflected) : log_diff_exp(direct, reflected);
  };
  if (tail == Tail::Lower)
    return drift * distance +
           select(time < kShortTime, log_alternating_sum(log_image), log_diff_exp(log_ever, log_late));
  // The images left out have all their mass still to come, unless the drift has carried it past.
  const Real log_left_out = select(travel < kShortTimeTerms, log_ever - kShortTimeTerms * speed, -kInfinity);
  return drift * distance + select(time < kShortTime, log_alternating_sum(log_image, log_left_out), log_late);
}

constexpr std::array<Parameter, 9> kArguments = {{
    {kVariateName, Domain::PositiveFinite},
    {"the boundary separation", Domain::PositiveFinite},
    {"the non-decision time", Domain::NonNegativeFinite},
    {"the starting point", Domain::Positive},
    {"the drift rate", Domain::Finite},
    {"the variability of the drift rate", Domain::NonNegativeFinite},
    {"the variability of the starting point", Domain::NonNegativeFinite},
    {"the variability of the non-decision time", Domain::NonNegativeFinite},
    {"the precision", Domain::PositiveFinite},
}};

/// The arguments for one observation, in Stan's order. The drift varies normally from trial to trial, the
/// start uniformly about `start`, and the non-decision time uniformly from `delay` up.
struct Trial {
  Real y, separation, delay, start, drift, drift_sd, start_range, delay_range;

  Passage passage(Real decision_time) const {
    return {decision_time / square(separation), 1.0 - start, drift * separation};
  }
  /// Takes account of the variability of the drift alone.
  Real log_density_at(Real decision_time) const {
    return log_density(passage(decision_time), drift_sd * separation) - 2.0 * log(separation);
  }
};

constexpr std::size_t kTrialSize = sizeof(Trial) / sizeof(Real);
using TrialArray = std::array<Real, kTrialSize>;

Trial to_trial(Reals scalars) {
  TrialArray padded{};
  std::ranges::copy(scalars.first(std::min(scalars.size(), kTrialSize)), padded.begin());
  return std::bit_cast<Trial>(padded);
}

/// The axes of integration. Each runs over the unit interval.
enum Axis : std::uint8_t { StartAxis, TimeAxis, AxisCount };

/// The log of what is integrated over the unit square; `inputs` holds a trial and then a point of the square.
/// A tail integrates the density over two stretches of decision time at once: a ramp, where only some delays
/// put the response in the tail, and the rest, where all do.
Real log_integrand(Aspect aspect, Reals inputs) {
  Trial trial = to_trial(inputs);
  trial.start += trial.start_range * (inputs[kTrialSize + StartAxis] - 0.5);
  const Real x = inputs[kTrialSize + TimeAxis];
  const Real longest = trial.y - trial.delay;
  // This share of the delays end before y.
  const Real share = select(longest < trial.delay_range, longest / trial.delay_range, 1.0);
  const Real ramp = share * trial.delay_range;
  const Real log_on_ramp = trial.log_density_at(longest - ramp * x);
  if (aspect == Aspect::LogDensity) return log(share) + log_on_ramp;

  // Times of the form scale * q / (1 - q) spread the density's bulk over the axis, however long the stretch.
  const bool is_lower = aspect == Aspect::LogCdf;
  const Real scale = 1.0 / (1.0 / square(trial.separation) + 0.25 * square(trial.drift));
  const Real before_ramp = select(share < 1.0, 0.0, longest - ramp);
  const Real reach = is_lower ? before_ramp / (before_ramp + scale) : 1.0;
  const Real q = reach * x;
  const Real time = (is_lower ? 0.0 : longest) + scale * q / (1.0 - q);
  const Real log_on_rest = select(time > 0.0, trial.log_density_at(time), -kInfinity);
  const Real log_larger = fmax(log_on_ramp, log_on_rest);
  return log_larger + log(ramp * (is_lower ? share * x : 1.0 - share * x) * exp(log_on_ramp - log_larger) +
                          scale * reach / square(1.0 - q) * exp(log_on_rest - log_larger));
}

/// An integral followed by its derivatives in a trial's arguments, with the arithmetic that Boost's
/// quadrature needs.
struct Integral {
  Integral(double value = 0) : parts{value} {}

  Integral& operator+=(const Integral& other) {
    for (std::size_t k = 0; k < parts.size(); ++k) parts[k] += other.parts[k];
    return *this;
  }
  friend Integral operator*(Integral x, double factor) {
    for (double& part : x.parts) part *= factor;
    return x;
  }
  friend Integral operator*(double factor, const Integral& x) { return x * factor; }
  friend Integral operator+(Integral a, const Integral& b) { return a += b; }
  friend Integral operator-(const Integral& x) { return x * -1.0; }
  friend Integral operator-(const Integral& a, const Integral& b) { return a + -b; }
  friend double abs(const Integral& x) { return std::abs(x.parts[0]); }

  std::array<double, 1 + kTrialSize> parts;
};

/// Averages over the variability between trials by nested adaptive quadrature, replaying the integrand's
/// tape.
class AverageOverTrials : public CopyableBlock<AverageOverTrials> {
 public:
  AverageOverTrials(const Tape& integrand, std::array<bool, AxisCount> varies)
      : workspace_(integrand), varies_(varies), integrand_cost_(integrand.cost()) {}

  std::string name() const override { return "wiener quadrature"; }
  double cost() const override {
    constexpr double kUsualPointsPerAxis = 45;
    return integrand_cost_ * std::pow(kUsualPointsPerAxis, std::ranges::count(varies_, true));
  }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& /*effects*/) override {
    std::ranges::copy(inputs, inputs_.begin());
    log_scale_ = largest_on_grid();
    integral_ = integrate(0);
    outputs[0] = log_scale_ + std::log(integral_.parts[0]);
  }

  void reverse(Doubles /*inputs*/, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    for (std::size_t k = 0; k < kTrialSize; ++k)
      input_adjoints[k] += output_adjoints[0] * integral_.parts[1 + k] / integral_.parts[0];
  }

 private:
  double log_integrand_here() {
    double value = 0;
    return workspace_.forward(inputs_, {&value, 1}) ? value : kNaN;
  }

  /// The integrand is divided by this much, so that it neither overflows nor vanishes.
  double largest_on_grid() {
    double largest = -kInfinity;
    for (const double start : {0.0, 1.0}) {
      for (const double time : {1e-4, 0.1, 0.5, 1 - 1e-4}) {
        inputs_[kTrialSize + StartAxis] = start;
        inputs_[kTrialSize + TimeAxis] = time;
        largest = std::fmax(largest, log_integrand_here());
      }
    }
    return largest;
  }

  Integral integrand_here() {
    const double value = std::exp(log_integrand_here() - log_scale_);
    Integral result(value);
    if (value > 0) workspace_.reverse({&value, 1}, MutableDoubles(result.parts).subspan(1));
    return result;
  }

  Integral integrate(std::size_t axis) {
    if (axis == AxisCount) return integrand_here();
    const auto slice = [&](double position) {
      inputs_[kTrialSize + axis] = position;
      return integrate(axis + 1);
    };
    // The estimate is that of the 7-point rule's error; the 15-point result has about twice its digits.
    constexpr double kTolerance = 1e-6;
    constexpr unsigned kMaxDepth = 14;
    if (!varies_[axis]) return slice(0.5);
    return boost::math::quadrature::gauss_kronrod<double, 15>::integrate(slice, 0.0, 1.0, kMaxDepth,
                                                                         kTolerance);
  }

  Workspace workspace_;
  std::array<bool, AxisCount> varies_;
  double integrand_cost_;
  std::array<double, kTrialSize + AxisCount> inputs_{};
  double log_scale_ = 0;
  Integral integral_;
};

template <Aspect Which>
const Tape& integrand_tape() {
  const auto formula = [](Reals inputs) { return std::vector{log_integrand(Which, inputs)}; };
  static const Tape tape(record(kTrialSize + AxisCount, formula), TapeMode::Pullback,
                         {.differentiated_inputs = kTrialSize});
  return tape;
}

template <Aspect Which>
Real log_probability_of_trial(const Trial& trial) {
  check_above(trial.y, trial.delay, kVariateName);
  check_above(trial.start, 0.5 * trial.start_range, kArguments[3].name);
  check_below(trial.start, 1.0 - 0.5 * trial.start_range, kArguments[3].name);
  const bool is_density = Which == Aspect::LogDensity;
  if (trial.start_range.is(0) && trial.delay_range.is(0)) {
    const Real time = trial.y - trial.delay;
    if (is_density) return trial.log_density_at(time);
    if (trial.drift_sd.is(0))
      return log_tail(Which == Aspect::LogCdf ? Tail::Lower : Tail::Upper, trial.passage(time));
  }
  const std::array<bool, AxisCount> varies{!trial.start_range.is(0), !is_density || !trial.delay_range.is(0)};
  return call(std::make_unique<AverageOverTrials>(integrand_tape<Which>(), varies),
              std::bit_cast<TrialArray>(trial), 1)[0];
}

/// A call has the first `Count` arguments of a trial, and perhaps a precision after them.
template <Aspect Which, std::size_t Count>
Value sum_over_trials(const Call& call) {
  Elements elements;
  for (std::size_t k = 0; k < Count; ++k) elements.add(call[k], kArguments[k].domain, kArguments[k].name);
  if (call.size() > Count) check(call[Count].scalar(), kArguments.back().domain, kArguments.back().name);
  return sum(elements.map([](const Real* scalars) {
    return log_probability_of_trial<Which>(to_trial({scalars, Count}));
  }));
}

/// Stan takes all reals or all vectors, with or without a precision.
template <Aspect Which, std::size_t Count>
void add_uniform_signatures(Registry& registry, std::string name) {
  const auto signatures = [] {
    std::string trial;
    for (std::size_t k = 0; k < Count; ++k) trial += "T,";
    return expand_signatures(trial + " => real for T in real|vector;" + trial +
                             "real => real for T in real|vector");
  };
  registry.add(std::move(name), signatures, sum_over_trials<Which, Count>);
}

}  // namespace

void add_wiener(Registry& registry) {
  registry.add("wiener_lpdf", "reals, reals, reals, reals, reals => real",
               sum_over_trials<Aspect::LogDensity, 5>);
  add_uniform_signatures<Aspect::LogDensity, 6>(registry, "wiener_lpdf");
  add_uniform_signatures<Aspect::LogDensity, 8>(registry, "wiener_lpdf");
  add_uniform_signatures<Aspect::LogCdf, 5>(registry, "wiener_lcdf_unnorm");
  add_uniform_signatures<Aspect::LogCdf, 8>(registry, "wiener_lcdf_unnorm");
  add_uniform_signatures<Aspect::LogCcdf, 5>(registry, "wiener_lccdf_unnorm");
  add_uniform_signatures<Aspect::LogCcdf, 8>(registry, "wiener_lccdf_unnorm");
}

}  // namespace stanc
