#include "tape/dynamic_region.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <optional>
#include <utility>

#include "graph/graph.hpp"
#include "graph/plain_evaluator.hpp"
#include "tape/tape.hpp"

namespace stanc {
namespace {

constinit thread_local std::size_t regions_made = 0;

/// Remembers the draws and prints so far, to undo later ones.
class Attempt {
 public:
  explicit Attempt(Effects effects)
      : effects_(effects),
        rng_(effects.rng != nullptr ? std::optional(*effects.rng) : std::nullopt),
        printed_(effects.printed != nullptr ? effects.printed->size() : 0) {}

  void undo() const {
    if (rng_) *effects_.rng = *rng_;
    if (effects_.printed != nullptr) effects_.printed->resize(printed_);
  }

 private:
  Effects effects_;
  std::optional<Rng> rng_;
  std::size_t printed_;
};

/// Replays the tape of the path taken last. Each tape has the nodes that decided its path as further outputs,
/// which show whether it applies and, if not, where the true path turns off. If no cached path goes that way
/// the formula is traced again; a path is compiled once it has been taken twice.
class DynamicRegion : public Block {
 public:
  DynamicRegion(std::string name, std::shared_ptr<const Formula> formula, bool has_effects)
      : name_(std::move(name)), formula_(std::move(formula)), has_effects_(has_effects) {}

  std::unique_ptr<Block> clone() const override {
    return std::make_unique<DynamicRegion>(name_, formula_, has_effects_);
  }
  std::string name() const override { return name_; }
  bool has_effects() const override { return has_effects_; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    trace_.reset();
    // Paths that follow random draws seldom repeat, and only outputs, which are not differentiated, have an
    // RNG.
    if (has_effects_ && effects.rng != nullptr) return run_directly(inputs, outputs, effects);

    const Attempt attempt(effects);
    auto path = paths_.begin();
    for (std::size_t tried = 0; tried < kMostTries && path != paths_.end(); ++tried) {
      const std::optional<Doubles> decided = replay(*path, inputs, outputs.size(), effects);
      if (decided && std::ranges::equal(*decided, path->decided)) {
        std::copy_n(values_.begin(), outputs.size(), outputs.begin());
        return paths_.splice(paths_.begin(), paths_, path);
      }
      attempt.undo();
      path = decided ? longest_path_that_turns(*decided, path->decided) : std::next(path);
    }
    trace(inputs, outputs, effects);
    if (++sightings_[hash_of(trace_->decided)] < 2) return;

    path = std::ranges::find(paths_, trace_->decided, &Path::decided);
    if (path != paths_.end()) return paths_.splice(paths_.begin(), paths_, path);
    compile_trace(inputs);
  }

  void reverse(Doubles /*inputs*/, Doubles /*outputs*/, Doubles output_adjoints,
               MutableDoubles input_adjoints) override {
    if (trace_) return trace_->evaluator.reverse(trace_->outputs, output_adjoints, input_adjoints);
    std::ranges::fill(std::ranges::copy(output_adjoints, values_.begin()).out, values_.end(), 0);
    paths_.front().workspace.reverse(values_, input_adjoints);
  }

 private:
  static constexpr std::size_t kMostTries = 8;
  static constexpr std::size_t kMostPaths = 64;
  static constexpr std::size_t kMostSightings = 4096;

  struct Path {
    std::vector<double> decided;
    Workspace workspace;
  };

  struct Trace {
    Trace(Doubles inputs, Effects effects)
        : graph(std::make_unique<Graph>(inputs.size())), evaluator(*graph, inputs, effects) {}

    std::unique_ptr<Graph> graph;
    PlainEvaluator evaluator;
    std::vector<Real> outputs;
    std::vector<double> decided;
  };

  static std::uint64_t hash_of(Doubles decided) {
    std::uint64_t hash = 1;
    for (const double value : decided) hash = mix_hash(hash, Real(value).bits());
    return hash;
  }

  void run_directly(Doubles inputs, MutableDoubles outputs, Effects effects) const {
    const ImmediateScope scope(effects);
    const std::vector<Real> constants(inputs.begin(), inputs.end());
    std::ranges::transform((*formula_)(constants), outputs.begin(), &Real::constant);
  }

  /// The values of the path's deciding nodes, unless its tape fails.
  std::optional<Doubles> replay(Path& path, Doubles inputs, std::size_t output_count, Effects effects) {
    values_.resize(output_count + path.decided.size());
    try {
      if (!path.workspace.forward(inputs, values_, effects)) return std::nullopt;
    } catch (const EvaluationError&) {
      return std::nullopt;  // It may come from a path that is not taken; tracing will tell.
    }
    return Doubles(values_).subspan(output_count);
  }

  /// Decisions are right up to the first that was not expected. The longest path with those shows the most
  /// about the rest: for a loop, its exact count.
  std::list<Path>::iterator longest_path_that_turns(Doubles found, Doubles expected) {
    const Doubles known(found.begin(), std::ranges::mismatch(found, expected).in1 + 1);
    auto longest = paths_.end();
    for (auto path = paths_.begin(); path != paths_.end(); ++path) {
      const bool agrees = std::ranges::mismatch(known, path->decided).in1 == known.end();
      if (agrees && (longest == paths_.end() || path->decided.size() > longest->decided.size()))
        longest = path;
    }
    return longest;
  }

  std::unique_ptr<Trace> make_trace(Doubles inputs, Effects effects) const {
    auto trace = std::make_unique<Trace>(inputs, effects);
    Graph& graph = *trace->graph;
    graph.tracer = &trace->evaluator;
    const GraphScope scope(graph);
    trace->outputs = (*formula_)(graph.inputs());
    trace->evaluator.catch_up();
    for (const Real decision : graph.decisions) trace->decided.push_back(trace->evaluator.value(decision));
    return trace;
  }

  void trace(Doubles inputs, MutableDoubles outputs, Effects effects) {
    if (sightings_.size() >= kMostSightings) sightings_.clear();
    trace_ = make_trace(inputs, effects);
    std::ranges::transform(trace_->outputs, outputs.begin(),
                           [&](Real x) { return trace_->evaluator.value(x); });
  }

  /// Compiling uses a graph up, so it takes a trace of its own.
  void compile_trace(Doubles inputs) {
    const std::unique_ptr<Trace> trace = make_trace(inputs, {});
    std::ranges::copy(trace->graph->decisions, std::back_inserter(trace->outputs));
    const Tape tape(Recording(std::move(trace->graph), std::move(trace->outputs)), TapeMode::Pullback);
    paths_.push_front({std::move(trace->decided), Workspace(tape)});
    if (paths_.size() > kMostPaths) paths_.pop_back();
  }

  std::string name_;
  std::shared_ptr<const Formula> formula_;
  bool has_effects_;
  /// Most recent first.
  std::list<Path> paths_;
  std::map<std::uint64_t, int> sightings_;
  /// Set if the last evaluation was traced, not replayed.
  std::unique_ptr<Trace> trace_;
  std::vector<double> values_;
};

}  // namespace

std::unique_ptr<Block> make_dynamic_region(std::string name, Formula formula, bool has_effects) {
  ++regions_made;
  return std::make_unique<DynamicRegion>(std::move(name), std::make_shared<const Formula>(std::move(formula)),
                                         has_effects);
}

std::unique_ptr<Block> make_drawing_region(std::string name, Formula formula) {
  return std::make_unique<DynamicRegion>(std::move(name), std::make_shared<const Formula>(std::move(formula)),
                                         true);
}

std::size_t dynamic_regions_made() { return regions_made; }

}  // namespace stanc
