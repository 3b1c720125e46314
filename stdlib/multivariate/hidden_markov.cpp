// Hidden Markov models, by the forward-backward algorithm.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "algebra/requirements.hpp"
#include "distributions/category_draw.hpp"
#include "graph/block.hpp"
#include "graph/bulk.hpp"
#include "graph/checks.hpp"
#include "graph/lane_math.hpp"
#include "graph/recording.hpp"
#include "graph/simd.hpp"
#include "math/special.hpp"
#include "multivariate/multivariate.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

/// Positions in one array of the transition matrix, the initial distribution, and for each state its log
/// likelihoods.
struct Layout {
  std::size_t transition(std::size_t from, std::size_t to) const { return from * states + to; }
  std::size_t initial(std::size_t state) const { return states * states + state; }
  std::size_t likelihood(std::size_t time, std::size_t state) const {
    return initial(states) + state * times + time;
  }
  /// In a table with a row for each time.
  std::size_t at(std::size_t time, std::size_t state) const { return time * states + state; }

  std::size_t states;
  std::size_t times;
};

bool is_impossible(Real log_probability) { return log_probability.is(-kInfinity); }

/// The log of a product, in which an impossible factor stays a constant and so spoils no derivative.
template <class Scalar>
Scalar log_product(Scalar a, Scalar b) {
  return is_impossible(a) || is_impossible(b) ? Scalar(-kInfinity) : a + b;
}

double log_sum_exp(Doubles terms) {
  if (terms.size() < 2) return terms.empty() ? -kInfinity : terms[0];
  const double peak = std::ranges::max(terms);
  double total = 0;
  for (const double term : terms) total += std::exp(term - peak);
  return peak + std::log(total);
}

/// On the log scale, where a state keeps its probability however strong the evidence against it.
template <class Scalar>
class LogFilter {
 public:
  LogFilter(Layout layout, std::span<const Scalar> inputs)
      : layout_(layout),
        logs_(inputs.begin(), inputs.end()),
        filtered_(layout.states * layout.times),
        totals_(layout.times) {
    using std::log;
    for (std::size_t k = 0; k < layout.likelihood(0, 0); ++k) logs_[k] = log(logs_[k]);
    for (std::size_t t = 0; t < layout.times; ++t) {
      Scalar* row = &filtered_[layout.at(t, 0)];
      for (std::size_t j = 0; j < layout.states; ++j)
        row[j] = log_product(predicted(t, j), logs_[layout.likelihood(t, j)]);
      totals_[t] = log_sum([&](std::size_t j) { return row[j]; });
      for (std::size_t j = 0; j < layout.states; ++j) row[j] = log_product(row[j], -totals_[t]);
    }
  }

  Scalar log_likelihood() const { return std::accumulate(totals_.begin(), totals_.end(), Scalar(0.0)); }

  /// Of a state, given the observations up to its time.
  Scalar filtered(std::size_t time, std::size_t state) const { return filtered_[layout_.at(time, state)]; }

  Scalar transition(std::size_t from, std::size_t to) const { return logs_[layout_.transition(from, to)]; }

  /// Of the log likelihood, times `weight`.
  std::vector<Scalar> gradient(Scalar weight) {
    using std::exp;
    const std::size_t states = layout_.states;
    std::vector<Scalar> result(logs_.size()), future(states), evidence(states);
    for (std::size_t t = layout_.times; t-- > 0;) {
      for (std::size_t j = 0; j < states; ++j) {
        result[layout_.likelihood(t, j)] = exp(log_product(filtered(t, j), future[j]));
        evidence[j] = log_product(logs_[layout_.likelihood(t, j)], log_product(future[j], -totals_[t]));
        if (t == 0) result[layout_.initial(j)] = exp(evidence[j]);
      }
      for (std::size_t i = 0; t > 0 && i < states; ++i) {
        future[i] = log_sum([&](std::size_t j) { return log_product(transition(i, j), evidence[j]); });
        for (std::size_t j = 0; j < states; ++j)
          result[layout_.transition(i, j)] += exp(log_product(filtered(t - 1, i), evidence[j]));
      }
    }
    for (Scalar& element : result) element *= weight;
    return result;
  }

 private:
  /// log_sum_exp() of a term for each state, without the impossible ones.
  template <class Term>
  Scalar log_sum(const Term& term) {
    terms_.clear();
    for (std::size_t state = 0; state < layout_.states; ++state) {
      if (const Scalar x = term(state); !is_impossible(x)) terms_.push_back(x);
    }
    return log_sum_exp(terms_);
  }

  /// Of a state, given the observations before its time.
  Scalar predicted(std::size_t time, std::size_t state) {
    if (time == 0) return logs_[layout_.initial(state)];
    return log_sum(
        [&](std::size_t from) { return log_product(filtered(time - 1, from), transition(from, state)); });
  }

  Layout layout_;
  /// The inputs, with the logs of those that are probabilities.
  std::vector<Scalar> logs_;
  std::vector<Scalar> filtered_;
  /// The log density of each observation, given those before it.
  std::vector<Scalar> totals_;
  std::vector<Scalar> terms_;
};

/// The same on probabilities that are scaled at each time, which is much faster. Its tables have rows of
/// whole packs, which end in zeros.
class ScaledFilter {
 public:
  explicit ScaledFilter(Layout layout)
      : layout_(layout), width_((layout.states + simd::kWidth - 1) / simd::kWidth * simd::kWidth) {}

  /// The log likelihood, or nothing if a probability that matters may have underflowed.
  std::optional<double> run(Doubles inputs) {
    const auto [states, times] = layout_;
    const double peaks = prepare(inputs);
    const bool has_faint_transitions =
        std::ranges::any_of(inputs.first(layout_.initial(0)), [](double p) { return p > 0 && p < kFaint; });
    bool was_faint = false;
    double scale = 1;
    for (std::size_t t = 0; t < times; ++t) {
      simd::Pack totals = {};
      simd::Mask are_clear = ~simd::Mask{};
      for (std::size_t j = 0; j < width_; j += simd::kWidth) {
        const simd::Pack predicted =
            t == 0 ? simd::load(&predicted_[j]) : scale * combine(&filtered_[at(t - 1, 0)], &onward_[j]);
        const simd::Pack filtered = predicted * simd::load(&likelihoods_[at(t, j)]);
        simd::store(&predicted_[j], predicted);
        simd::store(&filtered_[at(t, j)], filtered);
        totals += filtered;
        are_clear &= (filtered >= kFaint) | (predicted == 0);
      }
      const double total = totals_[t] = simd::total(totals);
      if (!(total >= kFaint) || (was_faint && std::ranges::min(Doubles(predicted_).first(states)) < kFaint))
        return std::nullopt;
      was_faint = has_faint_transitions || (!simd::all(are_clear) && has_faint_state(inputs, t));
      scale = 1 / total;
    }
    return peaks + lanes::sum_of_logs(totals_.data(), times);
  }

  /// After run(), sets `result` to `weight` times the log likelihood's gradient.
  void find_gradient(double weight, MutableDoubles result) {
    const auto [states, times] = layout_;
    future_.assign(width_, weight);
    evidence_.resize(times * width_);
    beliefs_.resize(times * width_);
    for (std::size_t t = times; t-- > 0;) {
      const double scale = 1 / totals_[t];
      double* const evidence = &evidence_[at(t, 0)];
      double* const beliefs = &beliefs_[at(t, 0)];
      for (std::size_t j = 0; j < width_; j += simd::kWidth) {
        simd::store(evidence + j, simd::load(&likelihoods_[at(t, j)]) * scale * simd::load(&future_[j]));
        simd::store(beliefs + j, simd::load(&filtered_[at(t, j)]) * scale);
      }
      for (std::size_t j = 0; j < states; ++j) result[layout_.likelihood(t, j)] = beliefs[j] * future_[j];
      for (std::size_t j = 0; j < width_; j += simd::kWidth)
        simd::store(&future_[j], combine(evidence, &backward_[j]));
    }
    for (std::size_t i = 0; i < states; ++i) result[layout_.initial(i)] = times == 0 ? 0 : evidence_[i];
    for (std::size_t i = 0; i < states; i += simd::kWidth) {
      for (std::size_t j = 0; j < states; j += simd::kWidth) find_transition_slopes(i, j, result);
    }
  }

 private:
  /// A faint probability may underflow, which loses less than 1e-308. That stays negligible, even after
  /// scaling, if no state's prediction is faint at the next time.
  static constexpr double kFaint = 1e-140;

  std::size_t at(std::size_t row, std::size_t state) const { return row * width_ + state; }

  /// Fills the tables that do not depend on the recurrence, and returns the sum of each time's peak.
  double prepare(Doubles inputs) {
    const auto [states, times] = layout_;
    onward_.resize(width_ * width_);
    backward_.resize(width_ * width_);
    predicted_.assign(width_, 0);
    for (std::size_t i = 0; i < states; ++i) {
      predicted_[i] = inputs[layout_.initial(i)];
      for (std::size_t j = 0; j < states; ++j)
        onward_[at(i, j)] = backward_[at(j, i)] = inputs[layout_.transition(i, j)];
    }
    filtered_.resize(times * width_);
    likelihoods_.resize(times * width_);
    totals_.resize(times);
    ratios_.resize(times * states);
    double peaks = 0;
    for (std::size_t t = 0; t < times; ++t) {
      double peak = -kInfinity;
      for (std::size_t j = 0; j < states; ++j) peak = std::max(peak, inputs[layout_.likelihood(t, j)]);
      for (std::size_t j = 0; j < states; ++j)
        ratios_[layout_.at(t, j)] = inputs[layout_.likelihood(t, j)] - peak;
      peaks += peak;
    }
    const double* const gaps = ratios_.data();
    lanes::exp(&gaps, ratios_.data(), ratios_.size());
    for (std::size_t j = 0; j < states; ++j) {
      for (std::size_t t = 0; t < times; ++t) likelihoods_[at(t, j)] = ratios_[layout_.at(t, j)];
    }
    return peaks;
  }

  /// Σ weights[i] × the pack in row i of a table.
  simd::Pack combine(const double* weights, const double* packs) const {
    const auto rows = [&](std::size_t i) {
      const auto row = [&](std::size_t k) { return weights[i + k] * simd::load(packs + at(i + k, 0)); };
      return (row(0) + row(1)) + (row(2) + row(3));
    };
    simd::Pack total = rows(0);
    for (std::size_t i = simd::kWidth; i < width_; i += simd::kWidth) total += rows(i);
    return total;
  }

  /// For a square of moves from and to these states on: Σ belief in the one × next evidence for the other.
  void find_transition_slopes(std::size_t from, std::size_t to, MutableDoubles result) const {
    std::array<simd::Pack, simd::kWidth> slopes = {};
    for (std::size_t t = 1; t < layout_.times; ++t) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < simd::kWidth; ++i)
        slopes[i] += beliefs_[at(t - 1, from + i)] * simd::load(&evidence_[at(t, to)]);
    }
    for (std::size_t i = from; i < std::min(from + simd::kWidth, layout_.states); ++i) {
      for (std::size_t j = to; j < std::min(to + simd::kWidth, layout_.states); ++j)
        result[layout_.transition(i, j)] = slopes[i - from][j - to];
    }
  }

  /// Of those that are possible.
  bool has_faint_state(Doubles inputs, std::size_t time) const {
    bool is_faint = false;
    for (std::size_t j = 0; j < layout_.states; ++j)
      is_faint |= filtered_[at(time, j)] < kFaint && predicted_[j] > 0 &&
                  inputs[layout_.likelihood(time, j)] > -kInfinity;
    return is_faint;
  }

  Layout layout_;
  std::size_t width_;
  /// The transition matrix and its transpose.
  std::vector<double> onward_;
  std::vector<double> backward_;
  /// Of each observation in each state, over the largest of them; without and with padding.
  std::vector<double> ratios_;
  std::vector<double> likelihoods_;
  /// A belief is a filtered probability over its row's total.
  std::vector<double> filtered_;
  std::vector<double> totals_;
  std::vector<double> beliefs_;
  std::vector<double> predicted_;
  std::vector<double> future_;
  std::vector<double> evidence_;
};

class MarkovLikelihood final : public CopyableBlock<MarkovLikelihood> {
 public:
  explicit MarkovLikelihood(Layout layout) : layout_(layout), scaled_(layout) {}

  std::string name() const override {
    return fmt::format("hidden Markov model {}x{}", layout_.states, layout_.times);
  }
  bool mergeable() const override { return true; }
  double cost() const override { return (20 + (3 + 0.25 * layout_.states) * layout_.states) * layout_.times; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects&) override {
    const std::optional<double> scaled_result = scaled_.run(inputs);
    if (scaled_result) on_log_scale_.reset();
    outputs[0] = scaled_result ? *scaled_result : on_log_scale_.emplace(layout_, inputs).log_likelihood();
  }

  void reverse(Doubles inputs, Doubles, Doubles adjoints, MutableDoubles result) override {
    if (!on_log_scale_) {
      scaled_.find_gradient(adjoints[0], result);
      // The evidence for a state that cannot be reached may overflow.
      if (std::isfinite(bulk::regrouped_sum(result))) return;
      on_log_scale_.emplace(layout_, inputs);
    }
    std::ranges::copy(on_log_scale_->gradient(adjoints[0]), result.begin());
  }

  std::vector<Real> pullback(Reals inputs, Reals, Reals adjoints) const override {
    return LogFilter<Real>(layout_, inputs).gradient(adjoints[0]);
  }

 private:
  Layout layout_;
  ScaledFilter scaled_;
  /// Set where the scaled filter does not serve the last inputs.
  std::optional<LogFilter<double>> on_log_scale_;
};

/// The arguments (log likelihoods, transition matrix, initial distribution), checked.
struct MarkovModel {
  explicit MarkovModel(const Call& call) : states(call[0].rows()), times(call[0].cols()) {
    const RealMatrix transitions(call[1]);
    require_square(transitions, "the transition matrix");
    require_size(transitions.rows(), "the size of the transition matrix", states, "the number of states");
    require_size(call[2].size(), "the size of the initial distribution", states, "the number of states");
    require_simplex(call[2].reals(), "the initial distribution");
    for (int i = 0; i < states; ++i)
      require_simplex(transitions.row(i), fmt::format("row {} of the transition matrix", i + 1));
    inputs = concatenated(transitions.reals(), call[2].reals());
    // Copies put the lanes of their kernel state by state, however the program filled the matrix. The kernel
    // then adds up the derivative in a state's parameters in one run.
    for (const Real x : call[0].reals()) inputs.push_back(is_recording() ? x * 1.0 : x);
  }

  Layout layout() const { return {static_cast<std::size_t>(states), static_cast<std::size_t>(times)}; }

  int states;
  int times;
  std::vector<Real> inputs;
};

Value marginal(const Call& call) {
  const MarkovModel model(call);
  return stanc::call(std::make_unique<MarkovLikelihood>(model.layout()), model.inputs, 1)[0];
}

/// The filter of observations that must be possible.
LogFilter<Real> checked_filter(const MarkovModel& model) {
  LogFilter<Real> filter(model.layout(), model.inputs);
  check(filter.log_likelihood(), Domain::Finite, "the log likelihood of the observations");
  return filter;
}

/// A state's posterior probability is the derivative of the log likelihood in its own.
Value state_probabilities(const Call& call) {
  const MarkovModel model(call);
  const std::vector<Real> gradient = checked_filter(model).gradient(1.0);
  return RealMatrix(model.states, model.times, Reals(gradient).last(call[0].reals().size())).as();
}

/// Filters forward, then samples backward.
Value draw_states(const Call& call) {
  const MarkovModel model(call);
  const LogFilter<Real> filter = checked_filter(model);
  std::vector<Real> path(model.times), log_weights(model.states), onward(model.states);
  for (int t = model.times - 1; t >= 0; --t) {
    for (int i = 0; i < model.states; ++i) {
      for (int j = 0; j < model.states; ++j) onward[j] = filter.transition(i, j);
      log_weights[i] = filter.filtered(t, i) + (t + 1 < model.times ? pick(path[t + 1] - 1.0, onward) : 0.0);
    }
    path[t] = draw_category_by_logs(log_weights);
  }
  return {Kind::Int, {model.times}, std::move(path)};
}

}  // namespace

void add_hidden_markov_models(Registry& registry) {
  registry.add("hmm_marginal", "matrix, matrix, vector => real", marginal);
  registry.add("hmm_hidden_state_prob", "matrix, matrix, vector => matrix", state_probabilities);
  registry.add("hmm_latent_rng", "matrix, matrix, vector => array[] int", draw_states);
}

}  // namespace stanc
