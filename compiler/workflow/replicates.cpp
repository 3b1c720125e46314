#include "workflow/replicates.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "graph/errors.hpp"
#include "graph/subgraph.hpp"
#include "io/text.hpp"
#include "workflow/laws/enumeration.hpp"
#include "workflow/laws/law_sequence.hpp"

namespace stanc {
namespace {

using factors::Factor;
using factors::Factors;
using factors::Trace;
using laws::Undrawable;

/// What a law is of.
struct Subject {
  std::uint32_t observation;
  Site site;
};

[[noreturn]] void refuse(const Factors& factors, Subject subject, std::string_view reason) {
  throw factors::Underivable(fmt::format(
      "{}\n  {} cannot be drawn: {}.\n  Write its replicates by hand in generated quantities, as in "
      "y_rep[n] = normal_rng(mu[n], sigma)",
      factors.describe(subject.site), factors.observations[subject.observation].name, reason));
}

double literal_or(const checked::Expression* bound, double fallback) {
  if (bound == nullptr) return fallback;
  if (const auto* literal = std::get_if<checked::Literal>(&bound->node)) return literal->value;
  const auto* call = std::get_if<checked::BuiltinCall>(&bound->node);
  return call != nullptr && call->name == "minus" ? -literal_or(&call->arguments.front(), -fallback)
                                                  : fallback;
}

laws::Outcome outcome_of(const Factors& factors, const std::vector<NodeId>& elements) {
  const factors::DataInput& data = factors.trace.data_at(elements.front());
  laws::Outcome outcome{elements, data.value.kind() == Kind::Int};
  const checked::Program& program = factors.model.program();
  for (const checked::Statement& statement : program.block(program.globals[data.slot].origin)) {
    const auto* declaration = std::get_if<checked::Declaration>(&statement.node);
    if (declaration == nullptr || declaration->slot != data.slot || elements.size() > 1) continue;
    outcome.lowest = literal_or(declaration->type.lower.get(), -kInfinity);
    outcome.highest = literal_or(declaration->type.upper.get(), kInfinity);
  }
  return outcome;
}

/// Marks the inputs that set a size or the end of a loop, inside densities or outside them.
std::vector<bool> steering_inputs(const Trace& trace, bool inside_densities) {
  using factors::TraceScope;
  std::vector<Real> steering;
  std::vector<bool> is_inside;
  for (const TraceScope& scope : trace.scopes) {
    is_inside.push_back(scope.kind == TraceScope::Kind::Density ||
                        (scope.parent != TraceScope::kNone && is_inside[scope.parent]));
    if (is_inside.back() == inside_densities) std::ranges::copy(scope.steering, std::back_inserter(steering));
  }
  return ancestors(trace.graph(), steering);
}

/// Finds the law of one observation after another, and adds the nodes that they need to the trace.
class LawFinder {
 public:
  struct Found {
    std::unique_ptr<laws::Law> law;
    bool is_censored, is_weighted;
  };

  explicit LawFinder(Factors& factors)
      : factors_(factors),
        steers_density_(steering_inputs(factors.trace, true)),
        steers_model_(steering_inputs(factors.trace, false)),
        terms_(factors.trace) {}

  Found find(const std::vector<NodeId>& elements, std::span<const Factor* const> own) {
    const laws::Outcome outcome = outcome_of(factors_, elements);
    const auto any_of = [&](const std::vector<bool>& marks) {
      return std::ranges::any_of(elements, [&](NodeId element) { return marks[element]; });
    };
    if (any_of(steers_model_)) throw Undrawable("its value sets a size or the end of a loop");
    const double weight = weight_of(outcome, own);
    std::vector<laws::Summand> summands;
    for (const Factor* factor : own) summands.push_back({factor->weight / weight, factor->term});
    const Real term = laws::sum_of(summands);

    const bool is_steered = any_of(steers_density_);
    const bool can_enumerate = outcome.is_int && elements.size() == 1;
    try {
      if (is_steered) throw Undrawable("its value sets a size or the end of a loop");
      laws::StructuredLaw structured = laws::read_structure(terms_, outcome, term);
      return {std::move(structured.law), structured.is_censored, weight != 1};
    } catch (const Undrawable&) {
      if (!can_enumerate) throw;
    }
    return {laws::enumerate(terms_, factors_.model.program(), outcome, term, is_steered), false, weight != 1};
  }

 private:
  /// That of its density, or of its mixture of densities. A multiple of anything else is a part of a formula.
  double weight_of(const laws::Outcome& outcome, std::span<const Factor* const> own) {
    for (const Factor* factor : own) {
      const Real term = factor->term;
      const bool is_density =
          factors_.trace.row_at(term) != nullptr || !terms_.log_sum_exp_terms(term).empty();
      if (factor->weight > 0 && is_density && terms_.reads(term, outcome.elements)) return factor->weight;
    }
    return 1;
  }

  const Factors& factors_;
  std::vector<bool> steers_density_, steers_model_;
  laws::TermAlgebra terms_;
};

}  // namespace

struct Replicator::Plan {
  Plan(const CompiledModel& model, const ReplicateOptions& options)
      : factors(factors::find_factors(model, {.observed = options.observed,
                                              .branches = factors::DataBranches::Recorded,
                                              .keeps_gaps = options.keeps_gaps})) {
    try {
      sequence.emplace(factors.trace, find_laws(), options.past == Past::Drawn);
    } catch (const laws::FailureOf<Undrawable>& failure) {
      refuse(factors, subjects[failure.law], failure.what());
    }
    positions.resize(elements.size());
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::sort(positions, {}, [&](std::size_t position) { return elements[position].input; });
    std::ranges::sort(elements, {}, &ReplicatedElement::input);
    find_given_inputs();
  }

  std::vector<std::unique_ptr<laws::Law>> find_laws() {
    std::vector<std::vector<const Factor*>> own(factors.observations.size());
    for (const Factor& factor : factors.factors) {
      if (factor.role == Factor::Role::Likelihood) own[factor.observation].push_back(&factor);
    }
    std::vector<std::unique_ptr<laws::Law>> found_laws;
    LawFinder finder(factors);
    for (std::uint32_t observation = 0; observation < own.size(); ++observation) {
      const std::vector<NodeId>& inputs = factors.observations[observation].elements;
      if (inputs.empty()) continue;
      subjects.push_back({observation, own[observation].front()->site});
      try {
        LawFinder::Found found = finder.find(inputs, own[observation]);
        found_laws.push_back(std::move(found.law));
        for (const NodeId input : inputs) add_element(input, observation, found);
      } catch (const Undrawable& failure) {
        refuse(factors, subjects.back(), failure.what());
      }
    }
    if (found_laws.empty()) refuse(factors, {0, own.front().front()->site}, "it is known only by a limit");
    return found_laws;
  }

  void add_element(NodeId input, std::uint32_t observation, const LawFinder::Found& found) {
    const factors::DataInput& data = factors.trace.data_at(input);
    const std::uint32_t index = input - data.first;
    elements.push_back({input, static_cast<std::uint32_t>(&data - factors.trace.data.data()), index,
                        observation, data.value.reals()[index].constant(), found.is_censored,
                        found.is_weighted});
  }

  void find_given_inputs() {
    const Trace& trace = factors.trace;
    std::vector<Real> roots(sequence->given().begin(), sequence->given().end());
    for (const factors::DensityCall& call : trace.calls) {
      if (call.function == nullptr && laws::keeps_total(call.family))
        call.arguments.front().flatten_into(roots);
    }
    const std::vector<bool> is_read = ancestors(trace.graph(), roots);
    for (const NodeId block : trace.blocks_with_data) {
      if (is_read[block]) {
        refuse(factors, {subjects.front().observation, trace.graph()[block].site},
               "this statement has a loop that depends on parameters, and it may read the observation");
      }
    }
    for (auto input = static_cast<NodeId>(trace.dimension); input < trace.graph().input_count(); ++input) {
      if (is_read[input]) given_inputs.push_back(input);
    }
  }

  Factors factors;
  /// One for each law.
  std::vector<Subject> subjects;
  std::optional<laws::LawSequence> sequence;
  std::vector<ReplicatedElement> elements;
  /// For each of `elements`, its position among the sequence's variates.
  std::vector<std::size_t> positions;
  std::vector<NodeId> given_inputs;
};

Replicator::Replicator(const CompiledModel& model, const ReplicateOptions& options)
    : plan_(std::make_unique<Plan>(model, options)) {}
Replicator::Replicator(Replicator&&) noexcept = default;
Replicator::~Replicator() = default;

const Factors& Replicator::factors() const { return plan_->factors; }
const std::vector<ReplicatedElement>& Replicator::elements() const { return plan_->elements; }
const std::vector<NodeId>& Replicator::given_inputs() const { return plan_->given_inputs; }

std::vector<std::string> Replicator::notes() const {
  std::vector<std::string> notes;
  const auto note = [&](std::size_t count, std::string_view noun, std::string_view text) {
    if (count > 0) notes.push_back(fmt::format("For {}, {}.", count_of(count, noun), text));
  };
  const auto is_drawn = [&](NodeId input) {
    return std::ranges::binary_search(elements(), input, {}, &ReplicatedElement::input);
  };
  note(std::ranges::count(elements(), true, &ReplicatedElement::is_censored), "censored value",
       "the draws are of the value before censoring");
  note(std::ranges::count(elements(), true, &ReplicatedElement::is_weighted), "weighted value",
       "the draws are of one observation of weight 1");
  note(factors().observations.size() - plan_->subjects.size(), "censored observation",
       "there is only a limit, and so no draw");
  if (std::ranges::any_of(given_inputs(), is_drawn))
    notes.emplace_back("Each draw is given the observed values that its distribution depends on.");
  return notes;
}

struct Replicator::Drawer::State {
  const Plan& plan;
  laws::LawSequence::Runner runner;
  std::unique_ptr<Completer> completer = nullptr;
};

Replicator::Drawer::Drawer(const Replicator& replicator)
    : state_(std::make_unique<State>(*replicator.plan_,
                                     laws::LawSequence::Runner(*replicator.plan_->sequence))) {}
Replicator::Drawer::Drawer(Drawer&&) noexcept = default;
Replicator::Drawer::~Drawer() = default;

void Replicator::Drawer::draw(Doubles point, Rng& rng, MutableDoubles replicates) {
  const Plan& plan = state_->plan;
  const std::size_t dimension = plan.factors.trace.dimension;
  if (point.size() < dimension) {
    if (!state_->completer) state_->completer = plan.factors.model.completer();
    point = state_->completer->complete(point, rng);
  }
  try {
    const Doubles drawn = state_->runner.draw(point.first(dimension), rng);
    for (std::size_t k = 0; k < replicates.size(); ++k) replicates[k] = drawn[plan.positions[k]];
  } catch (const laws::FailureOf<Undrawable>& failure) {
    refuse(plan.factors, plan.subjects[failure.law], failure.what());
  } catch (const laws::FailureOf<Rejection>& failure) {
    const auto [observation, site] = plan.subjects[failure.law];
    throw Rejection(fmt::format("{}\n  in drawing {}: {}", plan.factors.describe(site),
                                plan.factors.observations[observation].name, failure.what()));
  }
}

}  // namespace stanc
