// Recording a computation on Real into a graph. All state is per thread, and scopes nest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "graph/block.hpp"
#include "graph/real.hpp"

namespace stanc {

class AdjointStack;
class Graph;
class Recorder;

/// A function from reals to reals. It may capture constants, but no node of an enclosing recording.
using Formula = std::function<std::vector<Real>(Reals inputs)>;

struct LocationScalePrior {
  Real variate;
  Real location;
  Real scale;
};

/// A joint prior of which each element, given those before it, has a location and a scale.
struct VectorPrior {
  /// Of a Cholesky factor.
  enum class Form : std::uint8_t { Covariance, Precision };

  /// One vector after another. The locations are as many, or one for all.
  std::vector<Real> variates, locations;
  /// Lower triangular, and stored whole, row by row.
  std::vector<Real> factor;
  Form form;
};

/// `image` is a linear map of `coordinates` that keeps lengths.
struct Isometry {
  std::vector<Real> coordinates, image;
};

/// What automatic non-centring knows of a log density. It can only make sampling easier or harder.
struct PriorNotes {
  std::vector<LocationScalePrior> scalars;
  std::vector<VectorPrior> vectors;
  std::vector<Isometry> isometries;
};

/// A graph and its results. Nodes 0 to input_count - 1 are the inputs.
struct Recording {
  Recording(std::unique_ptr<Graph> graph, std::vector<Real> outputs);
  Recording(Recording&&) noexcept;
  Recording& operator=(Recording&&) noexcept;
  ~Recording();

  std::unique_ptr<Graph> graph;
  std::vector<Real> outputs;
  PriorNotes priors;
  /// The nodes whose values steered trace().
  std::vector<Real> decisions;
};

/// Runs `formula` once on fresh inputs, in a graph of its own.
Recording record(std::size_t input_count, const Formula& formula);
/// The same along the path that these inputs take: decide() answers for nodes too.
Recording trace(Doubles inputs, const Formula& formula, Effects effects = {});

/// While it lives nothing is recorded, and draws and prints happen at once. Every Real is a constant, or a
/// variable of `stack`.
class ImmediateScope {
 public:
  explicit ImmediateScope(Effects effects, AdjointStack* stack = nullptr);
  ImmediateScope(const ImmediateScope&) = delete;
  ImmediateScope& operator=(const ImmediateScope&) = delete;
  ~ImmediateScope();

 private:
  Recorder* outer_recorder_;
  AdjointStack* outer_stack_;
  Effects outer_effects_;
};

/// While it lives, checks and blocks apply only where `condition` holds, and that of any enclosing scope.
/// It brackets the recording of one arm of a branch.
class GuardScope {
 public:
  explicit GuardScope(Real condition);
  GuardScope(const GuardScope&) = delete;
  GuardScope& operator=(const GuardScope&) = delete;
  ~GuardScope();

 private:
  Real outer_guard_;
};

bool is_recording();
/// Whether the recording is one of trace().
bool is_tracing();

/// Names the piece of source that is being recorded; use one number for each expression. Nodes with the same
/// site are batched together, and `explain` reports time by site.
using Site = std::uint32_t;
inline constinit thread_local Site current_site = 0;

/// A place in the current recording, to abandon an attempt: effects and priors noted since are forgotten.
struct RecordingMark {
  std::size_t node_count = 0;
  /// Of each kind in PriorNotes.
  std::size_t scalar_priors = 0, vector_priors = 0, isometries = 0;
};
RecordingMark mark_recording();
void roll_back(RecordingMark mark);

/// Promises that these constants stay unchanged until the current recording is compiled, so that dot() can
/// point into them instead of copying.
void pin_constants(Reals constants);

/// Notes that the target holds a location-scale density of `variate`, for automatic non-centring.
void note_location_scale(Real variate, Real location, Real scale);
void note_vector_prior(Reals variates, Reals locations, Reals factor, VectorPrior::Form form);
void note_isometry(Reals coordinates, Reals image);

/// The gradient of `output`, as further nodes of the current recording. Each of `variables` is a node that
/// counts as independent: nothing flows through it to its own operands.
std::vector<Real> differentiate(Real output, Reals variables);

}  // namespace stanc
