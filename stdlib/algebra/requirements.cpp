#include "algebra/requirements.hpp"

#include <cmath>
#include <cstdint>

#include <fmt/core.h>

#include "algebra/lower_triangle.hpp"
#include "graph/bulk.hpp"
#include "graph/checks.hpp"

namespace stanc {
namespace {

bool require_close(Real a, Real b) { return require(abs(a - b) <= kConstraintTolerance); }

/// Whether each element is the very constant or node that its mirror image is.
bool is_own_transpose(const RealMatrix& a) {
  const Reals elements = a.reals();
  const std::size_t size = a.rows();
  std::uint64_t differences = 0;
  for_each_lower_run(a.rows(), [&](int j, int begin, int end) {
    if (differences != 0) return;
    for (int i = begin; i < end; ++i)
      differences |= elements[i * size + j].bits() ^ elements[j * size + i].bits();
  });
  return differences == 0;
}

[[noreturn]] void reject_element(const RealMatrix& a, int i, int j, std::string_view name,
                                 std::string_view demand) {
  throw Rejection(
      fmt::format("{}[{}, {}] is {}, but must be {}", name, i + 1, j + 1, to_string(a(i, j)), demand));
}

}  // namespace

void require_size(std::size_t size, std::string_view what, std::size_t expected, std::string_view other) {
  if (size == expected) return;
  throw EvaluationError(fmt::format("{} is {}, but must equal {}, {}", what, size, other, expected));
}

void require_square(const RealMatrix& a, std::string_view name) {
  if (a.rows() == a.cols()) return;
  throw EvaluationError(fmt::format("{} has size {} x {}, but must be square", name, a.rows(), a.cols()));
}

void require_same_shape(const RealMatrix& a, const RealMatrix& b) {
  if (a.rows() == b.rows() && a.cols() == b.cols()) return;
  throw EvaluationError(
      fmt::format("the sizes {} x {} and {} x {} must match", a.rows(), a.cols(), b.rows(), b.cols()));
}

void require_near(Real actual, double ideal, std::string_view quantity, std::string_view name) {
  if (require_close(actual, ideal)) return;
  throw Rejection(fmt::format("{} {} is {}, but must be {}", quantity, name, to_string(actual), ideal));
}

void require_symmetric(const RealMatrix& a, std::string_view name) {
  require_square(a, name);
  if (is_own_transpose(a)) return;
  for (int j = 0; j < a.rows(); ++j) {
    for (int i = j + 1; i < a.rows(); ++i) {
      if (a(i, j).bits() == a(j, i).bits() || require_close(a(i, j), a(j, i))) continue;
      throw Rejection(fmt::format("{} is not symmetric: element [{}, {}] is {}, but [{}, {}] is {}", name,
                                  i + 1, j + 1, to_string(a(i, j)), j + 1, i + 1, to_string(a(j, i))));
    }
  }
}

void require_lower_triangular(const RealMatrix& a, std::string_view name) {
  if (is_lower_triangular(a)) return;
  for (int i = 0; i < a.rows(); ++i) {
    for (int j = i + 1; j < a.cols(); ++j) {
      if (!a(i, j).is(0) && !require(equal(a(i, j), 0.0)))
        reject_element(a, i, j, name, "0 in a lower triangular matrix");
    }
  }
}

void require_cholesky_factor(const RealMatrix& a, std::string_view name) {
  if (a.cols() > a.rows()) {
    throw EvaluationError(fmt::format("{} has size {} x {}, but a Cholesky factor cannot be wider than tall",
                                      name, a.rows(), a.cols()));
  }
  require_lower_triangular(a, name);
  for (int i = 0; i < a.cols(); ++i) {
    if (a(i, i).constant() <= 0) reject_element(a, i, i, name, "positive in a Cholesky factor");
    check(a(i, i), Domain::Positive, name);
  }
}

void require_unit_diagonal(const RealMatrix& a, std::string_view name) {
  for (int i = 0; i < a.rows(); ++i) {
    if (!require_close(a(i, i), 1.0)) reject_element(a, i, i, name, "1 in a correlation matrix");
  }
}

void require_simplex(Reals x, std::string_view name) {
  check(x, Domain::NonNegative, name);
  // Constants that are well within the tolerance are so in any order of addition.
  if (std::abs(bulk::regrouped_sum(as_doubles(x)) - 1) < kConstraintTolerance / 2) return;
  const Real total = sum(x);
  if (require_close(total, 1.0)) return;
  throw Rejection(fmt::format("{} is not a simplex: its sum is {}, but must be 1", name, to_string(total)));
}

}  // namespace stanc
