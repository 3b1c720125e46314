// The density that a chain explores: the model's, in the coordinates that warmup chose.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "inference/centring.hpp"
#include "inference/model.hpp"
#include "inference/padded_vector.hpp"
#include "parallel/heartbeat.hpp"

namespace stanc {

struct Point {
  explicit Point(std::size_t dimension = 0) : position(dimension), gradient(dimension) {}

  friend void swap(Point& a, Point& b) {
    swap(a.position, b.position);
    swap(a.gradient, b.gradient);
    std::swap(a.log_density, b.log_density);
  }

  PaddedVector position;
  PaddedVector gradient;
  double log_density = 0;
};

/// Points that had no density.
struct Rejections {
  std::int64_t count = 0;
  /// The latest of them, in the model's coordinates.
  std::vector<double> example = {};

  void note(Doubles point) {
    ++count;
    example.assign(point.begin(), point.end());
  }
};

class Target {
 public:
  /// A position in the model's coordinates, with the model's log density.
  struct Image {
    Doubles position;
    double log_density;
  };

  /// Keeps a reference to `model`, and starts with its coordinates.
  explicit Target(const Model& model);

  const Model& model() const { return model_; }
  /// Null if no parameter could be non-centred.
  const Hierarchy* hierarchy() const { return hierarchy_; }
  void set_centring(const Centring& centring);

  /// Fills in the log density and gradient at the point's position.
  void evaluate(Point& point) {
    point.log_density =
        change_ ? changed_gradient(point) : model_gradient(point.position.values(), point.gradient.values());
  }
  /// Counts an evaluated point, if the model gave it no density.
  void note_if_rejected(const Point& point) {
    if (point.log_density != -std::numeric_limits<double>::infinity() || rejections == nullptr) return;
    if (!change_ || std::isfinite(change_->forward(point.position.values())))
      rejections->note(image(point).position);
  }
  /// Estimated nanoseconds for evaluate().
  double cost() const { return model_cost() + (change_ ? change_->cost() : 0); }
  double model_cost() const { return density_->cost(); }

  /// Valid until the next call of any method.
  Image image(const Point& point);
  /// Adds the point to `draws` in the model's coordinates.
  void add_image(const Point& point, Window& draws);
  /// Such draws in the present coordinates.
  Window changed(const Window& draws);
  /// The point whose image is a draw of `draws`.
  void set_from_image(const Window& draws, std::size_t draw, Point& point);

  /// Where the program's printing goes; null discards it.
  std::string* printed = nullptr;
  /// Where rejections are counted; may be null.
  Rejections* rejections = nullptr;

 private:
  double model_gradient(Doubles position, MutableDoubles gradient) {
    const double log_density = density_->gradient(position, gradient, printed);
    heartbeat::beat();
    return log_density;
  }
  double changed_gradient(Point& point);

  const Model& model_;
  std::unique_ptr<LogDensity> density_;
  const Hierarchy* hierarchy_;
  std::unique_ptr<CoordinateChange> change_;
};

}  // namespace stanc
