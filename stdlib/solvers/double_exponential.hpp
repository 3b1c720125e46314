// Adaptive double-exponential quadrature (Takahasi and Mori 1974) of several integrands at once, over a range
// that the caller has cut into pieces. The rules crowd their points at a piece's ends, at every scale, so
// whatever is narrow or singular belongs at an end. The piece with the largest error gets more points, and in
// the end is split.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "graph/block.hpp"

namespace stanc::solvers {

/// `x` is `end + offset` as nearly as it can be while staying inside its piece.
struct Abscissa {
  double x, end, offset;
};

class Integrands {
 public:
  /// Point by point, with NaN where they cannot be evaluated.
  virtual void evaluate(std::span<const Abscissa> points, MutableDoubles values) = 0;
  /// Throws Rejection: one of them is not finite at a point that matters.
  [[noreturn]] virtual void refuse(const Abscissa& at, std::size_t which) = 0;

 protected:
  ~Integrands() = default;
};

/// The first integrand is the function, and the others its derivatives. Failures throw Rejection.
class DoubleExponential {
 public:
  void begin(Integrands& integrands, std::size_t count, double tolerance);
  /// One end may be infinite. False if the piece, at a first look, adds nothing to those before it.
  bool add_piece(double a, double b, bool is_opaque);
  /// Halves the spacing of all points, down to this level. The first look is at level 3, and at 4 for a piece
  /// in which peaks cannot be seen.
  void look_closer(int level);
  bool is_zero() const { return magnitudes_[0] == 0; }
  /// Adds each integral to its total.
  void finish(MutableDoubles totals);

 private:
  struct Sample {
    /// The position on the finest grid.
    int index;
    /// The first integrand that is not finite here.
    std::optional<std::size_t> lost;
    /// Where its terms are.
    std::size_t first_term;
  };
  struct Sums {
    double value = 0, magnitude = 0, error = 0;
    /// What rounding x hides at a singular end, and more points cannot find.
    double blur = 0;
  };
  struct Piece {
    double a, b;
    int level;
    /// The indices beyond which it is negligible.
    int first, last;
    std::vector<Sample> samples = {};
    std::vector<Sums> sums = {};
  };
  struct Node {
    Abscissa at;
    double weight;
  };

  /// A whole index is quicker.
  template <class Index>
  static Node node(const Piece& piece, Index index);
  std::optional<std::size_t> evaluate(const Abscissa& at);
  Piece make_piece(double a, double b, int level);
  void refine(Piece& piece);
  void trim(Piece& piece) const;
  void measure_blur(Piece& piece, int side);
  void split(std::size_t which);
  void tally();
  bool is_negligible(const Piece& piece, double index, Doubles values) const;
  void check_lost_samples(Piece& piece);
  void check_edge(const Piece& piece, const Sample& kept, const Sample& lost);
  void check_lost_pieces();
  [[noreturn]] void refuse_error(std::size_t which, double error, const char* advice) const;

  Integrands* integrands_ = nullptr;
  double tolerance_ = 0;
  std::vector<Piece> pieces_;
  /// Each sample's values times its weight.
  std::vector<double> terms_;
  std::vector<double> values_;
  /// Of the present refinement.
  std::vector<Abscissa> points_;
  std::vector<double> weights_;
  /// The integrals of the absolute values.
  std::vector<double> magnitudes_;
};

}  // namespace stanc::solvers
