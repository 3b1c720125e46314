// A law made of weighted components, each a point or a product of built-in distributions.
#pragma once

#include <optional>
#include <vector>

#include "workflow/laws/family.hpp"
#include "workflow/laws/law.hpp"
#include "workflow/laws/variate_map.hpp"

namespace stanc::laws {

/// One call of an _rng.
struct FamilyDraw {
  /// Where one element of the result goes.
  struct Target {
    /// A position in the result, and one among the law's variates.
    std::uint32_t element, variate;
    VariateMap map = {};
  };

  Family family;
  std::size_t size;
  std::vector<Target> targets;
};

struct Component {
  Real log_weight = 0.0;
  /// Between them they give each variate once.
  std::vector<FamilyDraw> draws = {};
  /// If set, there are no draws, and this is the value of the one variate.
  std::optional<Real> point = {};
  /// What a single scalar draw is confined to. Its family then has tails.
  Interval<Real> interval = {};
};

class Mixture final : public Law {
 public:
  enum class Mass : std::uint8_t {
    /// Each draw checks that the components' masses sum to 1.
    Checked,
    /// The sum is the same at every point.
    Constant,
  };

  /// `within_bounds`, unless empty, are the components confined to the variate's declared bounds. They apply
  /// where their mass is 1 and that of the others is not.
  Mixture(std::vector<NodeId> variates, std::vector<Component> components, Mass mass,
          std::vector<Component> within_bounds = {});

  std::vector<Real> arguments() const override;
  void draw(NodeValues& values, Rng& rng, MutableDoubles results) const override;

 private:
  const Component& choose(const NodeValues& values, Rng& rng) const;

  std::vector<Component> components_, within_bounds_;
  Mass mass_;
};

/// Throws Undrawable unless a term's total probability is 1.
void require_unit_mass(double mass);

}  // namespace stanc::laws
