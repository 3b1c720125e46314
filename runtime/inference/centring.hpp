// Automatic non-centring, as an exact change of coordinates.
//
// A member x of a hierarchy has a prior with location m and scale s. If all else in the model said of x was a
// Gaussian factor exp(b x - q x^2 / 2), then given m and s it would have the variance v = 1 / (1 / s^2 + q)
// and the mean m + v (b - q m). The sampler moves u = (x - mean) / sqrt(v) in its place. With q = 0 this is
// the usual non-centred form, and with a large q the centred one. In between, unlike a fixed degree of
// centring (Gorinova, Moore and Hoffman 2020), it is non-centred just where s is small, as in Kleppe (2019).
// Any q and b give the right posterior: they only decide how easy it is to sample.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "inference/hierarchy.hpp"
#include "inference/model.hpp"
#include "inference/window.hpp"
#include "tape/tape.hpp"

namespace stanc {

/// The members that the sampler moves in changed coordinates; the others stay centred.
struct Centring {
  /// Indices into Hierarchy::members(), ascending.
  std::vector<std::size_t> members = {};
  /// The q of each.
  std::vector<double> precisions = {};
  /// The b of each.
  std::vector<double> pulls = {};
  /// If true, it is a fit of gaussian::JointEffects: the members are coordinates, and q and b are of its
  /// predictors.
  bool is_joint = false;

  bool operator==(const Centring&) const = default;
  bool empty() const { return members.empty(); }
};

/// Learns q and b from draws in the model's coordinates, for the groups that stand to gain.
Centring fit_centring(const Hierarchy& hierarchy, const Window& draws);

/// One thread's map from the sampler's coordinates to the model's.
class CoordinateChange {
 public:
  /// Keeps a reference to `hierarchy`.
  CoordinateChange(const Hierarchy& hierarchy, std::size_t dimension, const Centring& centring);
  CoordinateChange(const gaussian::JointEffects& effects, const Centring& centring);

  /// Takes another centring's q and b if its members are the same, which needs no new tape.
  bool retune(const Centring& centring);

  /// Returns the log of the Jacobian's determinant, which is not finite where the map is not defined.
  double forward(Doubles position);
  /// The model's coordinates at the last forward().
  Doubles image() const { return Doubles(outputs_).first(dimension_); }
  /// Where to put the model's gradient at image(), before reverse().
  MutableDoubles image_gradient() { return MutableDoubles(adjoints_).first(dimension_); }
  /// The gradient of the model's log density plus the log Jacobian.
  void reverse(MutableDoubles gradient) { workspace_.reverse(adjoints_, gradient); }

  void invert(Doubles image, MutableDoubles position);
  double cost() const { return tape_.cost(); }

 private:
  CoordinateChange(const Hierarchy* hierarchy, std::size_t dimension, Centring centring, Tape tape);

  /// Null for a joint centring, which has `inverse_` instead.
  const Hierarchy* hierarchy_;
  std::optional<Workspace> inverse_;
  std::size_t dimension_;
  Centring centring_;
  Tape tape_;
  Workspace workspace_;
  /// The position, then each q, then each b.
  std::vector<double> inputs_;
  /// The image, then the log Jacobian.
  std::vector<double> outputs_;
  std::vector<double> adjoints_;
};

}  // namespace stanc
