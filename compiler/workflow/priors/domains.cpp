#include "workflow/priors/domains.hpp"

#include <cmath>
#include <numbers>

#include "eval/bound_program.hpp"

namespace stanc::priors {
namespace {

using enum ConstraintKind;

class DomainLister {
 public:
  DomainLister(eval::Interpreter& interpreter, std::vector<ParameterDomain>& domains)
      : interpreter_(interpreter), domains_(domains) {}

  void add(std::uint32_t parameter, const checked::SizedType& type, const Value& value) {
    for (std::size_t k = 0; k < type.fields.size(); ++k) add(parameter, type.fields[k], value.fields()[k]);
    if (value.reals().empty()) return;
    if (type.constraint == None || type.constraint == Bounds || type.constraint == Affine) {
      add_numbers(parameter, type, value.reals());
    } else {
      add_structures(parameter, type.constraint, value);
    }
  }

 private:
  /// A bound repeats over the leading dimensions that it lacks.
  void add_numbers(std::uint32_t parameter, const checked::SizedType& type, Reals elements) {
    const Value lower = type.lower ? interpreter_.evaluate(*type.lower) : Value(-kInfinity);
    const Value upper = type.upper ? interpreter_.evaluate(*type.upper) : Value(kInfinity);
    for (std::size_t k = 0; k < elements.size(); ++k) {
      const Interval bounds{lower.reals()[k % lower.reals().size()], upper.reals()[k % upper.reals().size()]};
      domains_.push_back({parameter, None, {elements[k]}, 1, bounds});
    }
  }

  void add_structures(std::uint32_t parameter, ConstraintKind constraint, const Value& value) {
    if (value.array_rank() > 0 || constraint == RowStochastic) {
      const bool are_rows = value.array_rank() == 0;
      for (int k = 0; k < value.size(); ++k)
        add_structures(parameter, are_rows ? Simplex : constraint, value[k]);
    } else if (constraint == ColumnStochastic) {
      for (int column = 0; column < value.cols(); ++column) {
        std::vector<Real> elements(value.rows());
        for (int row = 0; row < value.rows(); ++row) elements[row] = value(row, column);
        add_structures(parameter, Simplex, Value::vector(std::move(elements)));
      }
    } else {
      ParameterDomain domain{
          parameter, constraint, {value.reals().begin(), value.reals().end()}, value.size()};
      std::erase_if(domain.elements, [](Real x) { return x.is_constant(); });
      if (constraint == PositiveOrdered) domain.bounds.lower = 0.0;
      if (!domain.elements.empty()) domains_.push_back(std::move(domain));
    }
  }

  eval::Interpreter& interpreter_;
  std::vector<ParameterDomain>& domains_;
};

}  // namespace

std::vector<ParameterDomain> domains_of(const factors::Factors& factors, const ParameterNodes& parameters) {
  eval::Frame frame = factors.model.bound().constants();
  eval::Interpreter interpreter(factors.model.program(), frame);
  std::vector<ParameterDomain> domains;
  for (std::uint32_t k = 0; k < parameters.size(); ++k) {
    DomainLister(interpreter, domains).add(k, parameters.declaration(k).type, factors.trace.parameters[k]);
    frame.declare(parameters.declaration(k).slot, factors.trace.parameters[k]);
  }
  return domains;
}

std::optional<Real> log_volume(const ParameterDomain& domain) {
  Real total = 0.0;
  switch (domain.constraint) {
    case None:
      if (domain.bounds.lower.is(-kInfinity) || domain.bounds.upper.is(kInfinity)) return std::nullopt;
      return log(domain.bounds.upper - domain.bounds.lower);
    case Simplex:
      return -lgamma(Real(domain.rows));
    case CorrMatrix:
      // Lewandowski, Kurowicka and Joe (2009), at a shape of 1.
      for (int k = 1; k < domain.rows; ++k)
        total += k * (k * std::numbers::ln2 + lbeta((k + 1) / 2.0, (k + 1) / 2.0));
      return total;
    case CholeskyFactorCorr:
      // Left of the diagonal, each row lies in a unit ball.
      for (int k = 1; k < domain.rows; ++k)
        total += k / 2.0 * std::log(std::numbers::pi) - lgamma(Real(k / 2.0 + 1));
      return total;
    default:
      return std::nullopt;
  }
}

}  // namespace stanc::priors
