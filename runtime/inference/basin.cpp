#include "inference/basin.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace stanc {
namespace {

constexpr double kDefaultRunDraws = 4000;
constexpr double kSmallestRivalOdds = 1e-3;
/// In standard deviations: how far a basin reaches in telling it from another, and in holding a point.
constexpr double kCoreReach = 2;
constexpr double kOuterReach = 4;

auto indices(std::size_t count) { return std::views::iota(std::size_t{0}, count); }

}  // namespace

void Box::include(Doubles position, double log_density) {
  for (const std::size_t i : indices(lowest.size())) {
    const double value = i < position.size() ? position[i] : log_density;
    lowest[i] = std::min(lowest[i], value);
    highest[i] = std::max(highest[i], value);
  }
}

bool Box::overlaps(const Box& other) const {
  return std::ranges::all_of(indices(lowest.size()), [&](std::size_t i) {
    return lowest[i] <= other.highest[i] && other.lowest[i] <= highest[i];
  });
}

Basin Basin::of(const Window& draws, LogMass mass) {
  std::vector<Moments> moments(draws.dimension + 1);
  for (std::size_t draw = 0; draw < draws.size(); ++draw) {
    for (std::size_t i = 0; const double value : draws.position(draw)) moments[i++].add(value);
    moments.back().add(draws.log_densities[draw]);
  }
  Basin basin{{}, {}, mass};
  for (const Moments& each : moments) {
    basin.centre.push_back(each.mean());
    basin.spread.push_back(std::sqrt(std::max(0.0, each.variance())));
  }
  return basin;
}

bool Basin::is_negligible_beside(const Basin& other) const {
  return mass.estimate + mass.error + std::log(kDefaultRunDraws) < other.mass.estimate - other.mass.error;
}

bool Basin::could_rival(const Basin& other) const {
  // Draws that are far from filling their basin give an error much larger than those of a settled chain, and
  // only its lower end can be trusted.
  const double doubt = std::max(0.0, mass.error - 3 * other.mass.error);
  return mass.estimate - doubt > other.mass.estimate + std::log(kSmallestRivalOdds);
}

Box Basin::core() const {
  Box box{centre, centre};
  for (const std::size_t i : indices(centre.size())) {
    box.lowest[i] -= kCoreReach * spread[i];
    box.highest[i] += kCoreReach * spread[i];
  }
  return box;
}

std::size_t Basin::most_different_coordinate(const Basin& other) const {
  return std::ranges::max(indices(centre.size() - 1), {}, [&](std::size_t i) {
    return std::abs(centre[i] - other.centre[i]) / (spread[i] + other.spread[i]);
  });
}

bool Basin::holds_summit(Doubles position, double height) const {
  // A Gaussian's top is above its mean log density by a half for each coordinate.
  const double rise = height - centre.back();
  const double expected = 0.5 * static_cast<double>(position.size());
  return rise > 0 && rise < expected + kCoreReach * spread.back() &&
         std::ranges::all_of(indices(position.size()), [&](std::size_t i) {
           return std::abs(position[i] - centre[i]) <= kOuterReach * spread[i];
         });
}

}  // namespace stanc
