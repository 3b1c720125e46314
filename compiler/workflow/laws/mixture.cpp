#include "workflow/laws/mixture.hpp"

#include <cmath>

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

namespace stanc::laws {
namespace {

using Numbers = boost::container::small_vector<double, 8>;

bool is_unit(double mass) { return std::abs(mass - 1) <= kMassTolerance; }

Interval<double> interval_of(const Component& component, const NodeValues& values) {
  return {values(component.interval.lower), values(component.interval.upper)};
}

/// The running totals of the components' masses.
Numbers cumulative_masses(const std::vector<Component>& components, const NodeValues& values) {
  Numbers totals;
  double total = 0;
  for (const Component& component : components) {
    double log_mass = values(component.log_weight);
    // The parameters of a component that is switched off may be anything.
    if (log_mass > -kInfinity && !is_whole(component.interval))
      log_mass += component.draws.front().family.log_mass(values, interval_of(component, values));
    totals.push_back(total += std::exp(log_mass));
  }
  return totals;
}

}  // namespace

void require_unit_mass(double mass) {
  if (is_unit(mass)) return;
  throw Undrawable(
      fmt::format("its term is not a distribution: the probabilities of all values sum to {:.7g}", mass));
}

Mixture::Mixture(std::vector<NodeId> variates, std::vector<Component> components, Mass mass,
                 std::vector<Component> within_bounds)
    : Law(std::move(variates)),
      components_(std::move(components)),
      within_bounds_(std::move(within_bounds)),
      mass_(mass) {}

std::vector<Real> Mixture::arguments() const {
  std::vector<Real> nodes;
  for (const std::vector<Component>* components : {&components_, &within_bounds_}) {
    for (const Component& component : *components) {
      nodes.insert(nodes.end(), {component.log_weight, component.point.value_or(0.0),
                                 component.interval.lower, component.interval.upper});
      for (const FamilyDraw& draw : component.draws) {
        const std::vector<Real> parameters = draw.family.parameters();
        nodes.insert(nodes.end(), parameters.begin(), parameters.end());
        for (const FamilyDraw::Target& target : draw.targets)
          nodes.insert(nodes.end(), {target.map.shift, target.map.scale});
      }
    }
  }
  std::erase_if(nodes, [](Real x) { return x.is_constant(); });
  return nodes;
}

const Component& Mixture::choose(const NodeValues& values, Rng& rng) const {
  if (mass_ == Mass::Constant && components_.size() == 1 && within_bounds_.empty())
    return components_.front();
  const std::vector<Component>* components = &components_;
  Numbers totals = cumulative_masses(components_, values);
  if (!is_unit(totals.back()) && !within_bounds_.empty()) {
    if (const Numbers bounded = cumulative_masses(within_bounds_, values); is_unit(bounded.back())) {
      totals = bounded;
      components = &within_bounds_;
    }
  }
  if (mass_ == Mass::Checked) require_unit_mass(totals.back());
  const double level = rng.uniform() * totals.back();
  std::size_t chosen = 0;
  while (chosen + 1 < totals.size() && totals[chosen] <= level) ++chosen;
  return (*components)[chosen];
}

void Mixture::draw(NodeValues& values, Rng& rng, MutableDoubles results) const {
  const Component& component = choose(values, rng);
  if (component.point) results[0] = values(*component.point);
  for (const FamilyDraw& draw : component.draws) {
    Numbers variate(draw.size);
    if (is_whole(component.interval)) {
      draw.family.draw(values, {variate.data(), variate.size()});
    } else {
      variate[0] = draw.family.draw_within(values, interval_of(component, values), rng);
    }
    for (const auto& [element, position, map] : draw.targets)
      results[position] = map.invert_link((variate[element] - values(map.shift)) / values(map.scale));
  }
}

}  // namespace stanc::laws
