#include "inference/target.hpp"

#include <algorithm>
#include <cmath>

#include "inference/gaussian/joint_effects.hpp"

namespace stanc {

Target::Target(const Model& model)
    : model_(model), density_(model.log_density(true)), hierarchy_(model.hierarchy()) {}

void Target::set_centring(const Centring& centring) {
  if (centring.empty()) {
    change_.reset();
  } else if (!change_ || !change_->retune(centring)) {
    change_ = centring.is_joint
                  ? std::make_unique<CoordinateChange>(*model_.joint_effects()->source_of(centring), centring)
                  : std::make_unique<CoordinateChange>(*hierarchy_, model_.dimension(), centring);
  }
}

double Target::changed_gradient(Point& point) {
  const double log_jacobian = change_->forward(point.position.values());
  if (!std::isfinite(log_jacobian)) return -std::numeric_limits<double>::infinity();
  const double log_density = model_gradient(change_->image(), change_->image_gradient());
  change_->reverse(point.gradient.values());
  return log_density + log_jacobian;
}

Target::Image Target::image(const Point& point) {
  if (!change_) return {point.position.values(), point.log_density};
  const double log_jacobian = change_->forward(point.position.values());
  return {change_->image(), point.log_density - log_jacobian};
}

void Target::add_image(const Point& point, Window& draws) {
  if (!change_) return draws.add(point.position.values(), point.gradient.values(), point.log_density);
  change_->forward(point.position.values());
  const double log_density = density_->gradient(change_->image(), change_->image_gradient(), nullptr);
  heartbeat::beat();
  draws.add(change_->image(), change_->image_gradient(), log_density);
}

Window Target::changed(const Window& draws) {
  Window result{draws.dimension};
  result.positions.reserve(draws.positions.size());
  result.gradients.reserve(draws.gradients.size());
  Point point(draws.dimension);
  for (std::size_t draw = 0; draw < draws.size(); ++draw) {
    set_from_image(draws, draw, point);
    result.add(point.position.values(), point.gradient.values(), point.log_density);
  }
  return result;
}

void Target::set_from_image(const Window& draws, std::size_t draw, Point& point) {
  point.log_density = draws.log_densities[draw];
  if (!change_) {
    std::ranges::copy(draws.position(draw), point.position.data());
    std::ranges::copy(draws.gradient(draw), point.gradient.data());
    return;
  }
  change_->invert(draws.position(draw), point.position.values());
  point.log_density += change_->forward(point.position.values());
  if (std::isnan(point.log_density)) return;
  std::ranges::copy(draws.gradient(draw), change_->image_gradient().begin());
  change_->reverse(point.gradient.values());
}

}  // namespace stanc
