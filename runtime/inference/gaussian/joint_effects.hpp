// Non-centres all effects together, as an exact change of coordinates.
//
// Given the other coordinates t, the log density is close to a quadratic in the effects x, with a sparse
// precision Q(t) = L L' and a mean m(t). The sampler moves u = L' (x - m) in their place (Kleppe 2019). Where
// the model is normal given t, u is a standard normal that is independent of t, so funnels and ridges vanish.
// Any other term is stood in for by a parabola in each of its linear predictors, fitted to the draws of
// warmup.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "graph/recording.hpp"
#include "inference/centring.hpp"
#include "inference/gaussian/dependence.hpp"

namespace stanc::gaussian {

/// Shared between threads.
class JointEffects {
 public:
  struct Maps {
    /// From the sampler's coordinates to the model's, and then the log Jacobian.
    Tape forward;
    Tape inverse;
  };

  /// A log density of more nodes is not looked into.
  static constexpr std::size_t kMostNodes = 1'500'000;
  /// In nodes, for recording one map.
  static constexpr std::size_t kMostWork = 150'000;

  /// Where the whole precision would take too long to factor, each effect gets parabolas of its own. Null if
  /// there are no effects, or too many even so. `hierarchy` may be null.
  static std::unique_ptr<JointEffects> find(const Recording& log_density, const Hierarchy* hierarchy,
                                            double gradient_cost);
  ~JointEffects();

  /// Of the model.
  std::size_t dimension() const;
  /// The nodes of a forward map, and the work of recording it.
  std::size_t map_size() const;
  std::size_t recording_work() const;
  /// Whether the model is normal in the effects.
  bool is_exact() const;

  /// Whether find() settled for each effect's own parabolas, short of kMostWork.
  bool may_have_fuller() const;
  /// The same effects under their whole precision, found when they are first asked for. May be null.
  const JointEffects* fuller() const;

  Centring fit(const Window& draws) const;
  /// This or fuller(), whichever could have fitted it; or null.
  const JointEffects* source_of(const Centring& centring) const;
  Maps maps(const Centring& centring) const;

 private:
  struct Structure;

  explicit JointEffects(std::unique_ptr<Structure> structure);
  static std::unique_ptr<JointEffects> within(std::size_t most_work, std::span<const Reach> reaches,
                                              const Recording& log_density,
                                              std::span<const std::size_t> members);

  std::unique_ptr<Structure> structure_;
  mutable std::once_flag sought_fuller_;
  mutable std::unique_ptr<JointEffects> fuller_;
  mutable std::mutex mutex_;
  /// The latest, since chains and their scouts ask for the same ones.
  mutable std::deque<std::pair<Centring, Maps>> compiled_;
};

}  // namespace stanc::gaussian
