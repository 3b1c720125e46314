#include "tape/passes/collapse_squares.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "graph/recorder.hpp"
#include "tape/numbering.hpp"
#include "tape/passes/linear.hpp"
#include "tape/passes/ranges.hpp"
#include "tape/passes/triangle.hpp"

namespace stanc {
namespace {

// The variables of a linear form are the nodes at which writing it out stops.

/// Stands for the constant 1 among the variables, and sorts last.
constexpr NodeId kOne = ~NodeId{0};
constexpr std::size_t kMostVariables = 600;
/// Up to this many variables, a triangle is cheaper row by row than as a dense product.
constexpr std::size_t kMostSparseVariables = 7;

using Variables = std::vector<NodeId>;

/// Writes nodes out as linear forms.
class Expander {
 public:
  /// Without `inlined` it goes through every free linear node.
  Expander(const Graph& graph, const Roundings& roundings, const std::vector<bool>* inlined)
      : graph_(graph), roundings_(roundings), inlined_(inlined) {}

  /// Leaves the form in terms(): the constant, then variables, which may repeat. False if it is too long or
  /// not finite.
  bool expand(NodeId root) {
    terms_.assign(1, {kOne, 0});
    pending_.assign(1, {root, 1});
    hash_ = 0;
    for (std::size_t steps = 0; !pending_.empty(); ++steps) {
      if (steps + pending_.size() > 4 * kMostVariables || terms_.size() > kMostVariables) return false;
      const Term term = pending_.back();
      pending_.pop_back();
      const auto visit = [&](Real x, double coefficient) {
        if (x.is_constant()) {
          terms_.front().weight += term.weight * coefficient * x.constant();
        } else if (graph_[x.node()].op == Op::Input) {
          add_variable({x.node(), term.weight * coefficient});
        } else {
          pending_.push_back({x.node(), term.weight * coefficient});
        }
      };
      const bool passes = steps == 0 ? roundings_.is_free(root) : passes_through(term.node);
      if (!passes || !(add_list_of_variables(term) || visit_linear(graph_, term.node, visit)))
        add_variable(term);
    }
    return terms_.size() <= kMostVariables &&
           std::ranges::all_of(terms_, [](Term term) { return std::fabs(term.weight) < 1e100; });
  }

  const std::vector<Term>& terms() const { return terms_; }
  /// Of the terms' variables.
  std::uint64_t hash() const { return hash_; }

 private:
  bool passes_through(NodeId id) const {
    if (!roundings_.is_free(id)) return false;
    if (inlined_ == nullptr || id >= inlined_->size() || (*inlined_)[id]) return true;
    return graph_[id].op == Op::Linear && !graph_.is_plain_sum(id);
  }

  void add_variable(Term term) {
    terms_.push_back(term);
    hash_ = mix_hash(hash_, term.node);
  }

  /// The short cut for a row of a matrix times a vector of variables.
  bool add_list_of_variables(Term term) {
    const Reals operands = graph_.operands(term.node);
    if (graph_[term.node].op != Op::Linear || !LastLongList::is_long(operands) ||
        graph_.is_plain_sum(term.node) || operands.size() > kMostVariables) {
      return false;
    }
    if (!last_list_.repeats(operands)) list_hash_ = hash_if_variables(operands);
    if (!list_hash_) return false;
    hash_ = mix_hash(hash_, *list_hash_);
    const Doubles coefficients = graph_.coefficients(term.node);
    terms_.resize(terms_.size() + operands.size());
    const std::span<Term> added = std::span(terms_).last(operands.size());
    for (std::size_t k = 0; k < added.size(); ++k)
      added[k] = {operands[k].node(), term.weight * coefficients[k]};
    return true;
  }

  std::optional<std::uint64_t> hash_if_variables(Reals operands) const {
    std::uint64_t hash = 0;
    for (const Real x : operands) {
      if (x.is_constant() || (passes_through(x.node()) && is_linear(graph_, x.node()))) return std::nullopt;
      hash = mix_hash(hash, x.node());
    }
    return hash;
  }

  const Graph& graph_;
  const Roundings& roundings_;
  const std::vector<bool>* inlined_;
  std::vector<Term> pending_;
  std::vector<Term> terms_;
  std::uint64_t hash_ = 0;
  LastLongList last_list_;
  std::optional<std::uint64_t> list_hash_;
};

/// An intercept that the rows measure from `origin`.
struct Shift {
  NodeId variable;
  double origin;
};

/// A way of computing the sum, before any node is made for it.
struct Plan {
  struct Row {
    Variables variables;
    std::vector<double> coefficients;
  };
  std::vector<bool> replaced;
  std::vector<Row> rows;
  std::optional<Shift> shift;
  double constant = 0;
  /// Roughly in nanoseconds: what the replaced rows cost, less what the new ones do.
  double saving = 0;
};

double sparse_cost(std::size_t variables) {
  const auto count = static_cast<double>(variables);
  return 1.5 + 0.2 * count + 0.6 * std::min(count, 3.0);
}

double dense_cost(std::size_t variables) { return 0.25 * static_cast<double>(variables); }

/// Sparse QR. Rows with the same variables are reduced together, rarest variables first; the rows of the
/// result that have only commoner variables then join the other rows with those. So a group's own effects
/// keep one row each, and the coefficients common to all groups end in one triangle.
class Planner {
 public:
  Planner(const std::vector<Term>& rows, Expander expander)
      : rows_(rows), expander_(std::move(expander)), pattern_of_(rows.size(), kNoPattern) {
    plan_.replaced.resize(rows.size());
  }

  Plan by_pattern() && {
    find_patterns([] { return true; });
    count_variables();
    for (Pattern& pattern : patterns_) {
      if (pattern.rows < 2) continue;
      expander_.expand(rows_[pattern.first_row].node);
      Variables variables;
      for (const Term& term : expander_.terms()) variables.push_back(term.node);
      if (variables.size() > kMostSparseVariables && 2 * std::size_t{pattern.rows} < variables.size())
        continue;
      pattern.row_set = &row_set(sorted(variables));
      pattern.row_set->second.expect_rows(pattern.rows);
    }
    take_rows();
    while (!row_sets_.empty()) reduce_widest_row_set();
    return std::move(plan_);
  }

  /// One dense triangle over all the variables, which suits crossed designs.
  Plan all_together() && {
    constexpr double kMostWork = 1e9;
    const bool is_narrow = find_patterns([&] {
      for (const Term& term : expander_.terms()) frequency_.try_emplace(term.node);
      const std::size_t width = frequency_.size();
      return width <= kMostVariables && 2 * width <= rows_.size() &&
             static_cast<double>(rows_.size() * width * width) <= kMostWork;
    });
    if (!is_narrow || patterns_.empty()) return std::move(plan_);
    count_variables();
    Variables variables;
    for (const auto& entry : frequency_) variables.push_back(entry.first);
    RowSet& whole = row_set(sorted(variables));
    for (Pattern& pattern : patterns_) pattern.row_set = &whole;
    take_rows();
    auto& [its_variables, triangle] = whole;
    triangle.compress();
    keep_rows(its_variables, triangle, triangle.rows());
    return std::move(plan_);
  }

 private:
  /// The rows that hold the same variables, reduced to a triangle.
  using RowSet = std::pair<const Variables, Triangle>;
  /// The rows that have the same variables in the same order.
  struct Pattern {
    std::uint32_t first_row;
    std::uint32_t rows = 0;
    /// Null if the rows stay as they are.
    RowSet* row_set = nullptr;
  };
  static constexpr std::uint32_t kNoPattern = ~std::uint32_t{0};
  struct Wider {
    bool operator()(const Variables& a, const Variables& b) const {
      return a.size() != b.size() ? a.size() > b.size() : a < b;
    }
  };

  /// Gives up unless `accepts` holds for the first expansion of each pattern.
  bool find_patterns(const auto& accepts) {
    Numbering<1> numbering;
    Range constants{INFINITY, -INFINITY};
    for (std::uint32_t i = 0; i < rows_.size(); ++i) {
      if (!expander_.expand(rows_[i].node) || !(std::fabs(rows_[i].weight) < 1e100)) continue;
      pattern_of_[i] = numbering({expander_.hash()});
      if (pattern_of_[i] == patterns_.size()) {
        if (!accepts()) return false;
        patterns_.push_back({i});
      }
      ++patterns_[pattern_of_[i]].rows;
      constants.low = std::min(constants.low, expander_.terms().front().weight);
      constants.high = std::max(constants.high, expander_.terms().front().weight);
    }
    plan_.shift = find_shift(constants);
    return true;
  }

  /// QR's errors grow with the size of a column. So where the responses lie close together and far from zero,
  /// their middle is taken from them and from an intercept, which is exact.
  std::optional<Shift> find_shift(Range constants) {
    constexpr double kFar = 1000;
    const double middle = (constants.low + constants.high) / 2;
    if (!(std::fabs(middle) > kFar * std::max(constants.high - constants.low, 1.0))) return std::nullopt;
    expander_.expand(rows_[patterns_.front().first_row].node);
    std::vector<Term> common(expander_.terms().begin() + 1, expander_.terms().end());
    for (std::uint32_t i = 0; i < rows_.size() && !common.empty(); ++i) {
      if (pattern_of_[i] == kNoPattern) continue;
      expander_.expand(rows_[i].node);
      std::erase_if(common, [&](Term term) {
        const auto is_same = [&](Term other) {
          return other.node == term.node && other.weight == term.weight;
        };
        return std::ranges::none_of(expander_.terms(), is_same);
      });
    }
    const auto intercept =
        std::ranges::find_if(common, [](Term term) { return std::fabs(term.weight) > 1e-100; });
    if (intercept == common.end()) return std::nullopt;
    return Shift{intercept->node, -middle / intercept->weight};
  }

  void count_variables() {
    for (const Pattern& pattern : patterns_) {
      const bool most_rows_have_their_own = frequency_.size() > rows_.size() / 2 + kMostVariables;
      if (most_rows_have_their_own) break;
      expander_.expand(rows_[pattern.first_row].node);
      for (const Term& term : expander_.terms()) frequency_[term.node] += pattern.rows;
    }
    frequency_[kOne] = SIZE_MAX;
  }

  /// Rarest first, and each once.
  Variables sorted(const Variables& variables) {
    std::vector<std::pair<std::size_t, NodeId>> ranked;
    for (const NodeId variable : variables) ranked.emplace_back(frequency_[variable], variable);
    std::ranges::sort(ranked);
    Variables result;
    for (const auto& [frequency, variable] : ranked) {
      if (result.empty() || result.back() != variable) result.push_back(variable);
    }
    return result;
  }

  RowSet& row_set(const Variables& variables) {
    return *row_sets_.try_emplace(variables, variables.size()).first;
  }

  RowSet* row_set_of(std::size_t row) const {
    return row < rows_.size() && pattern_of_[row] != kNoPattern ? patterns_[pattern_of_[row]].row_set
                                                                : nullptr;
  }

  /// In the order of the rows, which is that of their nodes and coefficients in memory. The sets then come
  /// in no order, and are fetched ahead.
  void take_rows() {
    std::vector<std::size_t> columns;  // Of the last row's terms, which the next row most likely repeats.
    for (std::uint32_t i = 0; i < rows_.size(); ++i) {
      if (const RowSet* later = row_set_of(i + 4)) {
        __builtin_prefetch(&later->first);
        __builtin_prefetch(&later->second + 1);
      }
      if (const RowSet* next = row_set_of(i + 2)) {
        __builtin_prefetch(next->first.data());
        next->second.prefetch_next_row();
      }
      if (row_set_of(i) == nullptr) continue;
      auto& [variables, triangle] = *row_set_of(i);
      expander_.expand(rows_[i].node);
      const std::vector<Term>& terms = expander_.terms();
      columns.resize(terms.size());
      bool fits = true;  // Unless two patterns have one hash.
      for (std::size_t k = 0; k < terms.size(); ++k) {
        if (columns[k] < variables.size() && variables[columns[k]] == terms[k].node) continue;
        columns[k] = std::ranges::find(variables, terms[k].node) - variables.begin();
        fits &= columns[k] < variables.size();
      }
      if (!fits) continue;
      double* entries = triangle.add_row();
      const double root = std::sqrt(std::fabs(rows_[i].weight));
      double constant = terms.front().weight;
      for (std::size_t k = 1; k < terms.size(); ++k) {
        entries[columns[k]] += root * terms[k].weight;
        if (plan_.shift && plan_.shift->variable == terms[k].node)
          constant += terms[k].weight * plan_.shift->origin;
      }
      entries[columns.front()] = root * constant;
      plan_.replaced[i] = true;
      plan_.saving += sparse_cost(terms.size());
    }
  }

  void reduce_widest_row_set() {
    auto entry = row_sets_.extract(row_sets_.begin());
    const Variables& variables = entry.key();
    Triangle& triangle = entry.mapped();
    triangle.compress();
    std::size_t rarest = 1;
    while (rarest < variables.size() && frequency_[variables[rarest]] == frequency_[variables.front()])
      ++rarest;
    keep_rows(variables, triangle, std::min(rarest, triangle.rows()));
    if (rarest >= triangle.rows()) return;
    Triangle& parent =
        row_set(Variables(variables.begin() + static_cast<std::ptrdiff_t>(rarest), variables.end())).second;
    for (std::size_t i = rarest; i < triangle.rows(); ++i) {
      std::ranges::copy(triangle.row(i).subspan(rarest), parent.add_row());
    }
  }

  void keep_rows(const Variables& variables, const Triangle& triangle, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      if (variables[i] == kOne) {
        plan_.constant += triangle.row(i).back() * triangle.row(i).back();
        continue;
      }
      const bool is_dense = count > kMostSparseVariables;
      const Doubles row = triangle.row(i).subspan(is_dense ? 0 : i);
      plan_.rows.push_back({{variables.end() - std::ssize(row), variables.end()}, {row.begin(), row.end()}});
      plan_.saving -= is_dense ? dense_cost(row.size()) : sparse_cost(row.size());
    }
  }

  const std::vector<Term>& rows_;
  Expander expander_;
  std::vector<std::uint32_t> pattern_of_;
  std::vector<Pattern> patterns_;
  std::unordered_map<NodeId, std::size_t> frequency_;
  std::map<Variables, Triangle, Wider> row_sets_;
  Plan plan_;
};

}  // namespace

CollapsedSquares collapse_squares(const Graph& graph, const Roundings& roundings,
                                  const std::vector<bool>& inlined, const std::vector<Term>& rows) {
  Plan plan = Planner(rows, Expander(graph, roundings, &inlined)).by_pattern();
  const auto kept = static_cast<std::size_t>(std::ranges::count(plan.replaced, false));
  if (kept + plan.rows.size() > 32) {
    Plan dense = Planner(rows, Expander(graph, roundings, nullptr)).all_together();
    if (dense.saving > plan.saving) plan = std::move(dense);
  }
  if (plan.saving < 0.3 * static_cast<double>(rows.size())) return {std::vector<bool>(rows.size()), {}};

  const double sign = std::copysign(1.0, rows.front().weight);
  CollapsedSquares result{std::move(plan.replaced), {{}, sign * plan.constant}};
  std::vector<Real> operands;
  for (const Plan::Row& row : plan.rows) {
    operands.clear();
    for (const NodeId variable : row.variables) {
      operands.push_back(variable == kOne ? Real(1.0) : Real::of_node(variable));
      if (plan.shift && plan.shift->variable == variable) operands.back() -= plan.shift->origin;
    }
    result.sum.add(square(current_recorder->graph.add_linear(row.coefficients, operands)), sign);
  }
  return result;
}

}  // namespace stanc
