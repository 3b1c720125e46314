// Linear and quadratic forms in the effects, whose coefficients are nodes. A coefficient is kept as a sum of
// constants times nodes, so that the rows of a likelihood add up to a few constants.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/graph.hpp"

namespace stanc::gaussian {

/// The input of an effect.
using Index = NodeId;
/// Stands for the constant 1, so that affine forms are linear ones.
inline constexpr Index kOne = std::numeric_limits<Index>::max();

struct Monomial {
  double constant = 1;
  /// A node, or 1.
  Real atom = 1.0;

  static Monomial of(Real x) { return x.is_constant() ? Monomial{x.constant()} : Monomial{1, x}; }
};
Monomial operator*(Monomial a, Monomial b);

/// A sum of monomials, as one node.
class Total {
 public:
  void add(Monomial term);
  Real value() const;
  /// The same, without a node for a lone monomial.
  Monomial as_monomial() const;

 private:
  double constant_ = 0;
  std::vector<Real> constants_, atoms_;
};

struct Part {
  Index index;
  Monomial coefficient;
};
/// Sorted by index, which may repeat.
using LinearForm = std::vector<Part>;

/// Calls add(operand, factor) for each operand of a sum, or for the operand of a multiple for which `varies`
/// holds. False for any other node.
bool for_each_summand(const Graph& graph, NodeId id, const auto& varies, const auto& add) {
  const Op op = graph[id].op;
  const std::vector<Real> x(std::from_range, graph.operands(id));
  if (op == Op::Add || op == Op::Sub || op == Op::Neg || op == Op::Linear) {
    for (std::size_t k = 0; k < x.size(); ++k) {
      const bool is_negated = op == Op::Neg || (op == Op::Sub && k == 1);
      add(x[k], Monomial{op == Op::Linear ? graph.coefficient(id, k) : is_negated ? -1 : 1});
    }
  } else if ((op == Op::Mul || op == Op::Div) && !varies(x[1])) {
    add(x[0], Monomial::of(op == Op::Mul ? x[1] : 1.0 / x[1]));
  } else if (op == Op::Mul && !varies(x[0])) {
    add(x[1], Monomial::of(x[0]));
  } else {
    return false;
  }
  return true;
}

/// Sorts the parts and merges like ones.
void tidy(LinearForm& form);

/// The lower triangle of the matrix S of -(x, 1)' S (x, 1) / 2, without its last corner.
class QuadraticForm {
 public:
  struct Cell {
    Index row, column;
    Monomial coefficient;
  };

  /// Adds `weight` times the form.
  void add_linear(Monomial weight, std::span<const Part> form);
  /// Adds -`precision` / 2 times the form's square.
  void add_square(Monomial precision, std::span<const Part> form);
  void add(const Cell& cell);

  /// In the order of their first use.
  const std::vector<Cell>& cells() const { return cells_; }

 private:
  struct Key {
    Index row, column;
    std::uint64_t atom;

    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };

  std::vector<Cell> cells_;
  std::unordered_map<Key, std::size_t, Hash> positions_;
};

}  // namespace stanc::gaussian
