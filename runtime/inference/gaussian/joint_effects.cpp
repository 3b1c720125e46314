#include "inference/gaussian/joint_effects.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <ranges>

#include "graph/recorder.hpp"
#include "graph/subgraph.hpp"
#include "inference/gaussian/elimination.hpp"
#include "inference/gaussian/terms.hpp"

namespace stanc::gaussian {
namespace {

/// In nodes, for recording one map: for each nanosecond of a gradient.
constexpr double kWorkPerNanosecond = 30;
constexpr std::size_t kMostCompiled = 8;

/// The least-squares line of a gradient on its predictor, whose slope is the mean curvature by Stein's lemma.
class Line {
 public:
  void add(double value, double gradient) {
    if (!std::isfinite(value + gradient)) return;
    const double from_mean = value - value_;
    value_ += from_mean / ++count_;
    gradient_ += (gradient - gradient_) / count_;
    squares_ += from_mean * (value - value_);
    products_ += from_mean * (gradient - gradient_);
  }

  /// Positive, so that an effect with no other term keeps a finite scale.
  double precision() const {
    constexpr double kLeast = 1e-6;
    return squares_ > 0 ? std::max(-products_, kLeast * count_) / squares_ : kLeast;
  }
  double pull() const { return gradient_ + precision() * value_; }

 private:
  double count_ = 0, value_ = 0, gradient_ = 0, squares_ = 0, products_ = 0;
};

}  // namespace

struct JointEffects::Structure {
  enum class Direction : std::uint8_t { Forward, Inverse };

  Structure(const Recording& whole, std::span<const std::size_t> members, Reach reach)
      : log_density(written_out(whole, kMostNodes)),
        graph(*log_density.graph),
        members(std::from_range, members) {
    const std::vector<bool> is_effect = choose_effects(graph, members);
    for (Index input = 0; input < is_effect.size(); ++input) {
      if (is_effect[input]) effects.push_back(input);
    }
    Recorder recorder(graph);
    recorder.allow(kMostNodes);
    terms = split_terms(graph, log_density.outputs.front(), find_dependence(graph, is_effect, reach));
    std::vector<Real> atoms;
    for (const QuadraticForm::Cell& cell : terms.exact.cells()) atoms.push_back(cell.coefficient.atom);
    for (const Part& part : terms.forms | std::views::join) atoms.push_back(part.coefficient.atom);
    is_coefficient = ancestors(graph, atoms);
  }

  /// Solvers and direct code are not run twice.
  bool has_plain_coefficients() const {
    return std::ranges::all_of(graph.block_calls(), [&](const BlockCall& call) {
      return !is_coefficient[call.node] || (call.block->mergeable() && !call.block->has_effects());
    });
  }

  /// Chooses the order, and measures a map. Throws TooLarge.
  void plan(std::size_t most_work) {
    Graph trial(graph.input_count());
    Recorder recorder(trial);
    recorder.allow(most_work);
    std::vector<Real> point = trial.inputs();
    // Irregular numbers, so that nothing cancels or is a factor of 1.
    std::vector<double> numbers;
    for (std::size_t k = 0; k < terms.forms.size(); ++k) numbers.push_back(2 + std::sin(k));
    const QuadraticForm form = form_at(point, numbers, numbers);
    order = choose_order(form, effects);
    Conditionals(form, order).colour(point);
    map_size = trial.weight();
    recording_work = graph.size() / 16 + map_size;
    for (const LinearForm& each : terms.forms) recording_work += each.size() * each.size() / 16;
  }

  QuadraticForm form_at(Reals point, Doubles precisions, Doubles pulls) const {
    Subgraph copies(graph, point);
    copies.copy(is_coefficient);
    const auto copy_of = [&](Monomial x) { return Monomial{x.constant} * Monomial::of(copies(x.atom)); };
    QuadraticForm form;
    for (const auto& [row, column, coefficient] : terms.exact.cells())
      form.add({row, column, copy_of(coefficient)});
    for (auto&& [original, precision, pull] : std::views::zip(terms.forms, precisions, pulls)) {
      LinearForm predictor = original;
      for (Part& part : predictor) part.coefficient = copy_of(part.coefficient);
      form.add_square({precision}, predictor);
      form.add_linear({pull}, predictor);
    }
    return form;
  }

  Recording record_map(const Centring& centring, Direction direction) const {
    return record(graph.input_count(), [&](Reals inputs) {
      const Conditionals conditionals(form_at(inputs, centring.precisions, centring.pulls), order);
      std::vector<Real> point(std::from_range, inputs);
      direction == Direction::Forward ? point.push_back(conditionals.colour(point))
                                      : conditionals.whiten(point);
      return point;
    });
  }

  /// From a nudge to each predictor, and then a point, to the predictors and the sum of the curved terms.
  Recording record_curved_terms() const {
    const std::size_t count = terms.predictors.size();
    return record(count + graph.input_count(), [&](Reals inputs) {
      Subgraph copies(graph, inputs.subspan(count));
      const std::vector<bool> is_copied = ancestors(graph, terms.predictors);
      copies.copy(is_copied);
      std::vector<Real> outputs = copies(terms.predictors);
      // Only the curved terms feel the nudges, and not other predictors that are made of these.
      current_site = 0;
      for (std::size_t k = 0; k < count; ++k) copies.set(terms.predictors[k], outputs[k] + inputs[k]);
      copies.copy(ancestors(graph, std::vector{terms.rest}, is_copied));
      outputs.push_back(copies(terms.rest));
      return outputs;
    });
  }

  Recording log_density;
  Graph& graph;
  std::vector<std::size_t> members;
  bool may_have_fuller = false;
  std::vector<Index> effects, order;
  Terms terms;
  std::vector<bool> is_coefficient;
  std::size_t map_size = 0, recording_work = 0;
  std::optional<Tape> curved_terms;
};

JointEffects::JointEffects(std::unique_ptr<Structure> structure) : structure_(std::move(structure)) {}
JointEffects::~JointEffects() = default;

std::unique_ptr<JointEffects> JointEffects::find(const Recording& log_density, const Hierarchy* hierarchy,
                                                 double gradient_cost) {
  std::vector<std::size_t> members;
  if (hierarchy != nullptr)
    members.assign_range(hierarchy->members() | std::views::transform(&Hierarchy::Member::coordinate));
  const auto most_work =
      static_cast<std::size_t>(std::min<double>(kMostWork, kWorkPerNanosecond * gradient_cost));
  return within(most_work, std::array{Reach::Any, Reach::One}, log_density, members);
}

std::unique_ptr<JointEffects> JointEffects::within(std::size_t most_work, std::span<const Reach> reaches,
                                                   const Recording& log_density,
                                                   std::span<const std::size_t> members) {
  for (const Reach reach : reaches) {
    try {
      auto structure = std::make_unique<Structure>(log_density, members, reach);
      if (structure->effects.empty() || !structure->has_plain_coefficients()) return nullptr;
      structure->plan(most_work);
      structure->may_have_fuller = reach == Reach::One && most_work < kMostWork;
      return std::unique_ptr<JointEffects>(new JointEffects(std::move(structure)));
    } catch (const TooLarge&) {
      continue;
    }
  }
  return nullptr;
}

std::size_t JointEffects::dimension() const { return structure_->graph.input_count(); }
std::size_t JointEffects::map_size() const { return structure_->map_size; }
std::size_t JointEffects::recording_work() const { return structure_->recording_work; }
bool JointEffects::is_exact() const { return structure_->terms.rest.is_constant(); }

bool JointEffects::may_have_fuller() const { return structure_->may_have_fuller; }

const JointEffects* JointEffects::fuller() const {
  if (!may_have_fuller()) return nullptr;
  std::call_once(sought_fuller_, [&] {
    fuller_ = within(kMostWork, std::array{Reach::Any}, structure_->log_density, structure_->members);
  });
  return fuller_.get();
}

Centring JointEffects::fit(const Window& draws) const {
  Centring centring{.members = {std::from_range, structure_->effects}, .is_joint = true};
  const std::size_t count = structure_->terms.predictors.size();
  if (count == 0) return centring;
  std::unique_lock lock(mutex_);
  std::optional<Tape>& tape = structure_->curved_terms;
  if (!tape)
    tape.emplace(structure_->record_curved_terms(), TapeMode::Pullback,
                 TapeOptions{.differentiated_inputs = count});
  Workspace workspace(*tape);
  lock.unlock();

  std::vector<double> inputs(count + draws.dimension), outputs(count + 1), adjoints(count + 1),
      gradients(count);
  adjoints.back() = 1;
  std::vector<Line> lines(count);
  for (std::size_t draw = 0; draw < draws.size(); ++draw) {
    std::ranges::copy(draws.position(draw), inputs.data() + count);
    if (!workspace.forward(inputs, outputs)) continue;
    workspace.reverse(adjoints, gradients);
    for (std::size_t k = 0; k < count; ++k) lines[k].add(outputs[k], gradients[k]);
  }
  centring.precisions.assign_range(lines | std::views::transform(&Line::precision));
  centring.pulls.assign_range(lines | std::views::transform(&Line::pull));
  return centring;
}

const JointEffects* JointEffects::source_of(const Centring& centring) const {
  if (std::ranges::equal(centring.members, structure_->effects) &&
      centring.precisions.size() == structure_->terms.predictors.size() &&
      centring.pulls.size() == centring.precisions.size())
    return this;
  return fuller() != nullptr ? fuller()->source_of(centring) : nullptr;
}

JointEffects::Maps JointEffects::maps(const Centring& centring) const {
  std::unique_lock lock(mutex_);
  for (const auto& [known, maps] : compiled_) {
    if (known == centring) return maps;
  }
  // Each chain has parabolas of its own.
  if (!is_exact()) lock.unlock();
  const Maps maps{Tape(structure_->record_map(centring, Structure::Direction::Forward), TapeMode::Pullback),
                  Tape(structure_->record_map(centring, Structure::Direction::Inverse), TapeMode::Values,
                       {.native_code = false})};
  if (!lock) lock.lock();
  if (compiled_.size() == kMostCompiled) compiled_.pop_back();
  compiled_.emplace_front(centring, maps);
  return maps;
}

}  // namespace stanc::gaussian
