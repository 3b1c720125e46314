#include "workflow/laws/components.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include <fmt/core.h>

namespace stanc::laws {
namespace {

using factors::DensityCall;
using factors::DensityRow;
using Part = DensityCall::Part;
using Pieces = std::vector<Piece>;

constexpr const char* kUnknownForm = "its term is not made of built-in distributions of it";

bool is_same(Real a, Real b) { return a.bits() == b.bits(); }

void add_weight(Pieces& pieces, Real log_weight) {
  for (Piece& piece : pieces) {
    Real& own = piece.component.log_weight;
    if (!log_weight.is(0)) own = own.is(0) ? log_weight : own + log_weight;
  }
}

void append(Pieces& pieces, Pieces more) { std::ranges::move(more, std::back_inserter(pieces)); }

class Splitter {
 public:
  Splitter(TermAlgebra& terms, const Outcome& outcome) : terms_(terms), outcome_(outcome) {}

  Pieces of_log(Real term) {
    spend();
    std::vector<Summand> free, jacobian;
    Pieces pieces(1);
    for (const Summand& summand : terms_.summands(term)) {
      if (!reads(summand.term)) {
        free.push_back(summand);
      } else if (!has_rows(summand.term) && !terms_.reads_parameters(summand.term)) {
        jacobian.push_back(summand);
      } else if (summand.coefficient == 1) {
        pieces = product(pieces, of_summand(summand.term));
      } else {
        throw Undrawable(has_rows(summand.term) ? "a part of its term has a weight" : kUnknownForm);
      }
    }
    const Real log_weight = sum_of(free);
    if (log_weight.is(-kInfinity)) return {};
    add_weight(pieces, log_weight);
    if (!jacobian.empty()) add_jacobian(pieces, sum_of(jacobian));
    truncate(pieces, free);
    return pieces;
  }

 private:
  bool reads(Real x) { return terms_.reads(x, outcome_.elements); }
  const DensityCall& call_of(const DensityRow& row) const { return terms_.trace().calls[row.call]; }

  /// The paths through a recurrence, such as a hidden Markov model's, are too many to list.
  void spend() {
    constexpr std::size_t kSpareSteps = 1000;
    if (++steps_ > kSpareSteps + 10 * outcome_.elements.size())
      throw Undrawable("its term sums over too many alternatives");
  }

  std::vector<const DensityRow*> rows_in(Real x) {
    std::vector<const DensityRow*> rows;
    for (const NodeId node : terms_.readers(x, outcome_.elements, false)) {
      if (const DensityRow* row = terms_.builtin_row(Real::of_node(node))) rows.push_back(row);
    }
    return rows;
  }
  bool has_rows(Real x) { return terms_.builtin_row(x) != nullptr || !rows_in(x).empty(); }

  Pieces product(const Pieces& left, const Pieces& right) {
    Pieces pieces;
    for (const Piece& first : left) {
      for (const Piece& second : right) {
        spend();
        if (first.rows.empty()) {
          pieces.push_back(second);
        } else if (is_whole(first.component.interval) && is_whole(second.component.interval)) {
          Piece& both = pieces.emplace_back(first);
          std::ranges::copy(second.component.draws, std::back_inserter(both.component.draws));
          std::ranges::copy(second.rows, std::back_inserter(both.rows));
          both.is_censored |= second.is_censored;
        } else {
          throw Undrawable("it is truncated, and shares its term with other values");
        }
        const Real a = first.component.log_weight;
        const Real b = second.component.log_weight;
        pieces.back().component.log_weight = a.is(0) ? b : b.is(0) ? a : a + b;
      }
    }
    return pieces;
  }

  Pieces of_summand(Real x) {
    if (const DensityRow* row = terms_.builtin_row(x)) return {of_row(*row)};
    Pieces pieces;
    if (const std::vector<Real> terms = terms_.log_sum_exp_terms(x); !terms.empty()) {
      for (const Real term : terms) append(pieces, of_log(term));
      return pieces;
    }
    if (terms_.holds(x, Op::Input)) throw Undrawable(kUnknownForm);
    const std::vector<Real> parts = terms_.operands(x);
    if (const DensityRow* tail = terms_.trace().row_at(x)) return of_users_tail(*tail, parts[0]);
    if (terms_.holds(x, Op::Log)) return of_density(parts[0]);
    if (!terms_.holds(x, Op::Select)) throw Undrawable(kUnknownForm);
    if (reads(parts[0])) return {of_censoring_interval(x)};
    for (const bool is_taken : {true, false}) {
      for (Piece& piece : of_log(parts[is_taken ? 1 : 2])) {
        Real& weight = piece.component.log_weight;
        weight = is_taken ? select(parts[0], weight, -kInfinity) : select(parts[0], -kInfinity, weight);
        pieces.push_back(std::move(piece));
      }
    }
    return pieces;
  }

  /// It may stand for a built-in's tail.
  Pieces of_users_tail(const DensityRow& row, Real value) {
    if (has_rows(value)) return of_log(value);
    throw Undrawable(
        fmt::format("it is censored, and {} is not a built-in distribution", call_of(row).family));
  }

  /// As of_log(log(x)), for mixtures that are written on the scale of probabilities.
  Pieces of_density(Real x) {
    Pieces pieces;
    for (const auto& [coefficient, term] : terms_.summands(x)) {
      Pieces own;
      if (!reads(term)) {
        own = of_log(log(term));
      } else if (terms_.holds(term, Op::Exp)) {
        own = of_log(terms_.operands(term)[0]);
      } else if (terms_.holds(term, Op::Mul)) {
        const std::vector<Real> parts = terms_.operands(term);
        own = product(of_density(parts[0]), of_density(parts[1]));
      } else {
        throw Undrawable(kUnknownForm);
      }
      if (!(coefficient > 0)) throw Undrawable(kUnknownForm);
      add_weight(own, std::log(coefficient));
      append(pieces, std::move(own));
    }
    return pieces;
  }

  /// log_diff_exp of two tails, of which one is at the observation.
  Piece of_censoring_interval(Real x) {
    const std::vector<const DensityRow*> tails = tails_in(terms_, x);
    const std::vector<const DensityRow*> own = rows_in(x);
    if (tails.size() != 2 || own.size() != 1 || !share_distribution(terms_.trace(), *tails[0], *tails[1]))
      throw Undrawable(kUnknownForm);
    return of_row(*own.front());
  }

  Piece of_row(const DensityRow& row) {
    if (call_of(row).part == Part::MassBetween) throw Undrawable("it is a bound of a truncation");
    const Value variate = terms_.trace().arguments_of(row).front();
    FamilyDraw draw{family_of(terms_.trace(), row), variate.reals().size(), {}};
    if (std::ranges::any_of(draw.family.parameters(), [&](Real x) { return reads(x); }))
      throw Undrawable("the arguments of its distribution depend on it");
    Piece piece{.rows = {&row}, .is_censored = call_of(row).part != Part::Density};
    for (std::uint32_t element = 0; element < draw.size; ++element) {
      const FamilyDraw::Target& target =
          draw.targets.emplace_back(target_of(variate.reals()[element], element));
      const Real scale = target.map.scale;
      if (draw.family.is_discrete() && (target.map.link != VariateMap::Link::Identity || !abs(scale).is(1)))
        throw Undrawable("its variate is a function of it that cannot be inverted");
      // A constant Jacobian may be left out.
      if (!scale.is_constant()) piece.component.log_weight -= log(abs(scale));
    }
    piece.component.draws.push_back(std::move(draw));
    return piece;
  }

  FamilyDraw::Target target_of(Real variate, std::uint32_t element) {
    const std::vector<NodeId>& elements = outcome_.elements;
    const auto position = [&](auto found) { return static_cast<std::uint32_t>(found - elements.begin()); };
    if (!reads(variate)) throw Undrawable("only a part of its distribution's variate is observed");
    if (terms_.holds(variate, Op::Input))
      return {element, position(std::ranges::lower_bound(elements, variate.node()))};
    const auto y = std::ranges::find_if(elements, [&](NodeId id) { return terms_.reads(variate, {&id, 1}); });
    const std::optional<VariateMap> map = find_variate_map(terms_, variate, *y);
    if (!map || reads(map->shift) || reads(map->scale))
      throw Undrawable("its variate is a function of it that cannot be inverted");
    return {element, position(y), *map};
  }

  /// A term of the data alone leaves the distribution as it is only if it is the Jacobian of the variate.
  void add_jacobian(Pieces& pieces, Real term) {
    constexpr std::array kProbes = {-2.3, -0.4, 0.7, 3.1};
    const std::vector<NodeId> readers = terms_.readers(term, outcome_.elements);
    for (Piece& piece : pieces) {
      if (piece.rows.size() != 1 || outcome_.elements.size() != 1 || piece.has_jacobian)
        throw Undrawable(kUnknownForm);
      const VariateMap& map = piece.component.draws[0].targets[0].map;
      const auto excess = [&](double value) {
        const Real at = terms_.replaced(term, readers, outcome_.elements[0], map.invert_link(value));
        return at.constant() - map.log_link_slope(value);
      };
      const double log_mass = excess(0);
      if (map.link == VariateMap::Link::Identity || !std::ranges::all_of(kProbes, [&](double value) {
            return std::abs(excess(value) - log_mass) < 1e-9;
          }))
        throw Undrawable(
            "its term has a part that is neither a distribution nor the Jacobian of its variate");
      piece.component.log_weight += log_mass - (map.scale.is_constant() ? log(abs(map.scale)) : 0.0);
      piece.has_jacobian = true;
    }
  }

  /// Tails of a piece's own distribution that are subtracted from it say where it is truncated.
  void truncate(Pieces& pieces, std::span<const Summand> free) {
    const auto is_own = [&](const DensityRow* tail) {
      return call_of(*tail).function != nullptr || std::ranges::any_of(pieces, [&](const Piece& piece) {
               return piece.rows.size() == 1 && share_distribution(terms_.trace(), *piece.rows[0], *tail);
             });
    };
    for (const auto& [coefficient, term] : free) {
      std::vector<const DensityRow*> tails =
          coefficient < 0 ? tails_in(terms_, term) : std::vector<const DensityRow*>();
      std::erase_if(tails, std::not_fn(is_own));
      if (tails.empty()) continue;
      const Interval<Real> interval = interval_of(tails, term);
      for (Piece& piece : pieces) confine(piece.component, interval);
    }
  }

  Interval<Real> interval_of(std::span<const DensityRow* const> tails, Real normaliser) const {
    const std::vector<Value> first = terms_.trace().arguments_of(*tails[0]);
    const Part part = call_of(*tails[0]).part;
    const Real bound = first[0].reals()[0];
    if (part == Part::MassBetween) return {bound, first[1].scalar()};
    for (const DensityRow* tail : tails) {
      const Real other = terms_.trace().arguments_of(*tail)[0].reals()[0];
      if (!is_same(bound, other)) return {fmin(bound, other), fmax(bound, other)};
    }
    const bool is_complement =
        terms_.holds(normaliser, Op::Call) && terms_.trace().row_at(normaliser) == nullptr;
    return (part == Part::UpperTail) != is_complement ? Interval<Real>{.lower = bound}
                                                      : Interval<Real>{.upper = bound};
  }

  TermAlgebra& terms_;
  const Outcome& outcome_;
  std::size_t steps_ = 0;
};

}  // namespace

std::vector<Piece> split_into_pieces(TermAlgebra& terms, const Outcome& outcome, Real term) {
  return Splitter(terms, outcome).of_log(term);
}

Interval<Real> intersection(const Interval<Real>& a, const Interval<Real>& b) {
  const auto tighter = [](Real x, Real y, double none, Real (*choose)(Real, Real)) {
    return x.is(none) ? y : y.is(none) ? x : choose(x, y);
  };
  return {tighter(a.lower, b.lower, -kInfinity, fmax), tighter(a.upper, b.upper, kInfinity, fmin)};
}

void confine(Component& component, const Interval<Real>& interval) {
  if (is_whole(interval)) return;
  if (component.draws.size() != 1) throw Undrawable(kUnknownForm);
  component.draws[0].family = component.draws[0].family.with_tails();
  component.interval = intersection(component.interval, interval);
}

bool share_distribution(const factors::Trace& trace, const DensityRow& a, const DensityRow& b) {
  const auto parameters = [&](const DensityRow& row) {
    const std::vector<Value> arguments = trace.arguments_of(row);
    std::vector<Real> reals;
    for (std::size_t k = trace.calls[row.call].part == Part::MassBetween ? 2 : 1; k < arguments.size(); ++k)
      arguments[k].flatten_into(reals);
    return reals;
  };
  return trace.calls[a.call].family == trace.calls[b.call].family &&
         std::ranges::equal(parameters(a), parameters(b), is_same);
}

std::vector<const DensityRow*> tails_in(const TermAlgebra& terms, Real normaliser) {
  constexpr std::size_t kMostNodes = 200;
  std::vector<const DensityRow*> tails;
  std::vector<Real> nodes = {normaliser};
  for (std::size_t k = 0; k < std::min(nodes.size(), kMostNodes); ++k) {
    if (nodes[k].is_constant()) continue;
    if (const DensityRow* row = terms.trace().row_at(nodes[k])) {
      if (terms.trace().calls[row->call].part != Part::Density) tails.push_back(row);
      continue;
    }
    for (const Real operand : terms.trace().graph().operands(nodes[k].node())) {
      if (nodes.size() < kMostNodes &&
          std::ranges::none_of(nodes, [&](Real x) { return is_same(x, operand); }))
        nodes.push_back(operand);
    }
  }
  return tails;
}

}  // namespace stanc::laws
