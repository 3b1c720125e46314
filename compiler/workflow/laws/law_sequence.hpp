// Draws from several laws of one trace, in an order in which each has its arguments.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "factors/trace.hpp"
#include "tape/tape.hpp"
#include "workflow/laws/law.hpp"

namespace stanc::laws {

/// What one of a sequence's laws threw, with its position.
template <class Error>
struct FailureOf : Error {
  FailureOf(const char* message, std::size_t law) : Error(message), law(law) {}
  std::size_t law;
};

/// Immutable. It refers to the trace, which must not grow afterwards.
class LawSequence {
 public:
  /// With `feeds_forward`, each law sees the draws of the others in the place of their variates. It then
  /// throws FailureOf<Undrawable> if they depend on each other in a circle.
  LawSequence(const factors::Trace& trace, std::vector<std::unique_ptr<Law>> laws, bool feeds_forward);

  /// The variates of all laws, one law after another.
  const std::vector<NodeId>& variates() const { return variates_; }
  /// The nodes that the draws read and do not change.
  Reals given() const { return given_; }

  /// One thread's memory.
  class Runner {
   public:
    explicit Runner(const LawSequence& sequence);

    /// A value for each of variates(), valid until the next call. Throws FailureOf<Undrawable>, or a
    /// Rejection that may be a FailureOf.
    Doubles draw(Doubles point, Rng& rng);

   private:
    const LawSequence& sequence_;
    NodeValues values_;
    std::optional<Workspace> workspace_;
    std::vector<double> given_, results_;
  };

 private:
  /// A law to draw from, or else a node to compute.
  struct Step {
    bool is_law;
    std::uint32_t index;
  };

  void order_steps();

  const factors::Trace& trace_;
  std::vector<std::unique_ptr<Law>> laws_;
  bool feeds_forward_;
  std::vector<NodeId> variates_;
  /// For each law, its first position in `variates_`.
  std::vector<std::size_t> offsets_;
  std::vector<Step> steps_;
  std::vector<Real> given_;
  /// From a point to `given_`.
  std::optional<Tape> tape_;
};

}  // namespace stanc::laws
