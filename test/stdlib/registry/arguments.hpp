// Random arguments for built-ins, as smooth functions of free reals, so that a finite difference keeps a
// simplex a simplex and a covariance matrix symmetric.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/rng.hpp"
#include "registry/type.hpp"

namespace stanc {

class ArgumentRecipe {
 public:
  /// Sizes are mostly `size`. `variety`, from 0 to 1, is the chance of each departure from the plainest
  /// choice.
  ArgumentRecipe(const Type& type, int size, double variety, Rng& rng);

  /// The values from which build() makes the argument: whole numbers for ints.
  const std::vector<double>& free_values() const { return free_values_; }
  bool is_int() const { return kind_ == Kind::Int; }
  Value build(Reals free) const;

 private:
  enum class Structure : std::uint8_t {
    None,
    Increasing,
    RowsSumToOne,
    ColumnsSumToOne,
    SumsToZero,
    CholeskyOfCorrelation,
    UnitRows,
    Correlation,
    Hermitian,
  };

  void impose_structure(std::span<Real> element, int rows, int cols) const;

  Kind kind_;
  Shape shape_;
  Structure structure_ = Structure::None;
  std::vector<double> free_values_;
};

}  // namespace stanc
