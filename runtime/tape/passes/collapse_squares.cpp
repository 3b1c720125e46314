#include "tape/passes/collapse_squares.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "tape/numbering.hpp"
#include "tape/passes/linear.hpp"

namespace stanc {
namespace {

/// Stands for the constant 1 among the atoms, and sorts last.
constexpr NodeId kOne = ~NodeId{0};
constexpr std::size_t kMostAtoms = 600;
/// Up to this many atoms, a triangle is cheaper row by row than as a dense product.
constexpr std::size_t kMostSparseAtoms = 7;

using Atoms = std::vector<NodeId>;

/// The R of a QR factorisation, which takes rows one block at a time.
class Triangle {
 public:
  explicit Triangle(std::size_t width) : width_(width) {}

  /// A row of zeros for the caller to fill.
  double* add_row() {
    if (entries_.size() >= (width_ + kBlock) * width_) compress();
    entries_.resize(entries_.size() + width_);
    return &entries_[entries_.size() - width_];
  }

  /// Frees the room of the rows that compress() would remove.
  void shrink() {
    if (rows() <= width_) return;
    compress();
    entries_.shrink_to_fit();
  }

  std::size_t rows() const { return entries_.size() / width_; }
  Doubles row(std::size_t index) const { return Doubles(entries_).subspan(index * width_, width_); }

  /// Householder reflections, which skip the zeros below the diagonal of the rows already reduced.
  void compress() {
    const std::size_t count = rows();
    std::vector<double> projection(width_);
    for (std::size_t k = 0; k < std::min(count, width_); ++k) {
      const std::size_t below = std::max(k + 1, reduced_);
      double* pivot = &entries_[k * width_];
      double tail = 0;
      for (std::size_t i = below; i < count; ++i) tail += entries_[i * width_ + k] * entries_[i * width_ + k];
      if (tail == 0) continue;
      const double diagonal = -std::copysign(std::sqrt(pivot[k] * pivot[k] + tail), pivot[k]);
      const double head = pivot[k] - diagonal;
      std::fill(projection.begin(), projection.end(), 0);
      add_multiple(projection.data(), head, pivot, k);
      for (std::size_t i = below; i < count; ++i) {
        add_multiple(projection.data(), entries_[i * width_ + k], &entries_[i * width_], k);
      }
      const double gain = 1 / (diagonal * head);
      add_multiple(pivot, gain * head, projection.data(), k);
      pivot[k] = diagonal;
      for (std::size_t i = below; i < count; ++i) {
        add_multiple(&entries_[i * width_], gain * std::exchange(entries_[i * width_ + k], 0),
                     projection.data(), k);
      }
    }
    reduced_ = std::min(count, width_);
    entries_.resize(reduced_ * width_);
  }

 private:
  static constexpr std::size_t kBlock = 64;

  /// On the columns after `column`.
  void add_multiple(double* __restrict to, double factor, const double* __restrict from,
                    std::size_t column) const {
#pragma omp simd
    for (std::size_t j = column + 1; j < width_; ++j) to[j] += factor * from[j];
  }

  std::size_t width_;
  std::size_t reduced_ = 0;
  std::vector<double> entries_;
};

/// Writes nodes out as linear forms.
class Expander {
 public:
  /// Without `inlined` it goes through every linear node.
  Expander(const Graph& graph, const std::vector<bool>* inlined) : graph_(graph), inlined_(inlined) {}

  /// Leaves the form in terms(), where an atom may repeat. False if it is too long or not finite.
  bool expand(NodeId root) {
    terms_.assign(1, {kOne, 0});
    pending_.assign(1, {root, 1});
    hash_ = 0;
    for (std::size_t steps = 0; !pending_.empty(); ++steps) {
      if (steps + pending_.size() > 4 * kMostAtoms || terms_.size() > kMostAtoms) return false;
      const Term term = pending_.back();
      pending_.pop_back();
      const auto visit = [&](Real x, double coefficient) {
        if (x.is_constant()) {
          terms_.front().weight += term.weight * coefficient * x.constant();
        } else if (graph_[x.node()].op == Op::Input) {
          add_atom({x.node(), term.weight * coefficient});
        } else {
          pending_.push_back({x.node(), term.weight * coefficient});
        }
      };
      const bool passes = steps == 0 || passes_through(term.node);
      if (!passes || !(add_list_of_atoms(term) || visit_linear(graph_, term.node, visit))) add_atom(term);
    }
    return terms_.size() <= kMostAtoms &&
           std::ranges::all_of(terms_, [](Term term) { return std::fabs(term.weight) < 1e100; });
  }

  const std::vector<Term>& terms() const { return terms_; }
  /// Of the terms' atoms.
  std::uint64_t hash() const { return hash_; }

 private:
  bool passes_through(NodeId id) const {
    if (inlined_ == nullptr || id >= inlined_->size() || (*inlined_)[id]) return true;
    return graph_[id].op == Op::Linear && !graph_.is_plain_sum(id);
  }

  void add_atom(Term term) {
    terms_.push_back(term);
    hash_ = mix_hash(hash_, term.node);
  }

  /// The short cut for a row of a matrix times a vector of atoms.
  bool add_list_of_atoms(Term term) {
    const Reals operands = graph_.operands(term.node);
    if (graph_[term.node].op != Op::Linear || !LastLongList::is_long(operands) ||
        graph_.is_plain_sum(term.node) || operands.size() > kMostAtoms) {
      return false;
    }
    if (!last_list_.repeats(operands)) list_hash_ = hash_if_atoms(operands);
    if (!list_hash_) return false;
    hash_ = mix_hash(hash_, *list_hash_);
    const Doubles coefficients = graph_.coefficients(term.node);
    terms_.resize(terms_.size() + operands.size());
    const std::span<Term> added = std::span(terms_).last(operands.size());
    for (std::size_t k = 0; k < added.size(); ++k)
      added[k] = {operands[k].node(), term.weight * coefficients[k]};
    return true;
  }

  std::optional<std::uint64_t> hash_if_atoms(Reals operands) const {
    std::uint64_t hash = 0;
    for (const Real x : operands) {
      if (x.is_constant() || (passes_through(x.node()) && is_linear(graph_, x.node()))) return std::nullopt;
      hash = mix_hash(hash, x.node());
    }
    return hash;
  }

  const Graph& graph_;
  const std::vector<bool>* inlined_;
  std::vector<Term> pending_;
  std::vector<Term> terms_;
  std::uint64_t hash_ = 0;
  LastLongList last_list_;
  std::optional<std::uint64_t> list_hash_;
};

/// A way of computing the sum, before any node is made for it.
struct Plan {
  struct Row {
    Atoms atoms;
    std::vector<double> coefficients;
  };
  std::vector<bool> replaced;
  std::vector<Row> rows;
  double constant = 0;
  /// Roughly in nanoseconds: what the replaced rows cost, less what the new ones do.
  double saving = 0;
};

double sparse_cost(std::size_t atoms) {
  const auto count = static_cast<double>(atoms);
  return 1.5 + 0.2 * count + 0.6 * std::min(count, 3.0);
}

double dense_cost(std::size_t atoms) { return 0.25 * static_cast<double>(atoms); }

/// Sparse QR. Rows with the same atoms are reduced together, rarest atoms first; the rows of the result that
/// have only commoner atoms then join the other rows with those. So a group's own effects keep one row each,
/// and the coefficients common to all groups end in one triangle.
class Planner {
 public:
  Planner(const std::vector<Term>& rows, Expander expander) : rows_(rows), expander_(std::move(expander)) {
    plan_.replaced.resize(rows.size());
  }

  Plan by_pattern() && {
    find_patterns([] { return true; });
    count_atoms();
    for_each_pattern([&](Rows same) {
      if (same.size() < 2) return;
      expander_.expand(rows_[same.front()].node);
      Atoms atoms;
      for (const Term& term : expander_.terms()) atoms.push_back(term.node);
      if (atoms.size() > kMostSparseAtoms && 2 * same.size() < atoms.size()) return;
      take(same, sorted(std::move(atoms)));
    });
    while (!fronts_.empty()) reduce_widest_front();
    return std::move(plan_);
  }

  /// One dense triangle over all the atoms, which suits crossed designs.
  Plan all_together() && {
    constexpr double kMostWork = 1e9;
    const bool is_narrow = find_patterns([&] {
      for (const Term& term : expander_.terms()) frequency_.try_emplace(term.node);
      const std::size_t width = frequency_.size();
      return width <= kMostAtoms && 2 * width <= rows_.size() &&
             static_cast<double>(rows_.size() * width * width) <= kMostWork;
    });
    if (!is_narrow || order_.empty()) return std::move(plan_);
    count_atoms();
    Atoms atoms;
    for (const auto& entry : frequency_) atoms.push_back(entry.first);
    take(order_, sorted(std::move(atoms)));
    auto& [front_atoms, triangle] = *fronts_.begin();
    triangle.compress();
    keep_rows(front_atoms, triangle, triangle.rows());
    return std::move(plan_);
  }

 private:
  using Rows = std::span<const std::uint32_t>;
  struct Wider {
    bool operator()(const Atoms& a, const Atoms& b) const {
      return a.size() != b.size() ? a.size() > b.size() : a < b;
    }
  };

  /// Sorts the rows by their atoms. Gives up unless `accepts` holds for the first expansion of each pattern.
  bool find_patterns(const auto& accepts) {
    Numbering<1> numbering;
    std::vector<std::uint32_t> patterns(rows_.size());
    for (std::uint32_t i = 0; i < rows_.size(); ++i) {
      if (!expander_.expand(rows_[i].node) || !(std::fabs(rows_[i].weight) < 1e100)) continue;
      const std::size_t known = numbering.count();
      patterns[i] = numbering({expander_.hash()});
      if (patterns[i] == known && !accepts()) return false;
      order_.push_back(i);
    }
    pattern_ends_ = sort_by_number(order_, numbering.count(), [&](std::uint32_t i) { return patterns[i]; });
    return true;
  }

  void for_each_pattern(const auto& visit) {
    std::uint32_t start = 0;
    for (const std::uint32_t end : pattern_ends_) {
      visit(Rows(order_).subspan(start, end - start));
      start = end;
    }
  }

  void count_atoms() {
    for_each_pattern([&](Rows same) {
      const bool most_rows_have_their_own = frequency_.size() > rows_.size() / 2 + kMostAtoms;
      if (most_rows_have_their_own) return;
      expander_.expand(rows_[same.front()].node);
      for (const Term& term : expander_.terms()) frequency_[term.node] += same.size();
    });
    frequency_[kOne] = SIZE_MAX;
  }

  Atoms sorted(Atoms atoms) {
    std::ranges::sort(atoms, {}, [&](NodeId atom) { return std::pair(frequency_[atom], atom); });
    atoms.erase(std::unique(atoms.begin(), atoms.end()), atoms.end());
    return atoms;
  }

  Triangle& front(const Atoms& atoms) { return fronts_.try_emplace(atoms, atoms.size()).first->second; }

  void take(Rows rows, const Atoms& atoms) {
    Triangle& triangle = front(atoms);
    std::vector<std::size_t> columns;  // Of the last row's terms, which the next row most likely repeats.
    for (const std::uint32_t index : rows) {
      const Term& row = rows_[index];
      expander_.expand(row.node);
      const std::vector<Term>& terms = expander_.terms();
      columns.resize(terms.size());
      bool fits = true;
      for (std::size_t k = 0; k < terms.size(); ++k) {
        if (columns[k] < atoms.size() && atoms[columns[k]] == terms[k].node) continue;
        columns[k] = std::ranges::find(atoms, terms[k].node) - atoms.begin();
        fits &= columns[k] < atoms.size();
      }
      if (!fits) continue;
      double* entries = triangle.add_row();
      const double root = std::sqrt(std::fabs(row.weight));
      for (std::size_t k = 0; k < terms.size(); ++k) entries[columns[k]] += root * terms[k].weight;
      plan_.replaced[index] = true;
      plan_.saving += sparse_cost(terms.size());
    }
    triangle.shrink();
  }

  void reduce_widest_front() {
    auto entry = fronts_.extract(fronts_.begin());
    const Atoms& atoms = entry.key();
    Triangle& triangle = entry.mapped();
    triangle.compress();
    std::size_t rarest = 1;
    while (rarest < atoms.size() && frequency_[atoms[rarest]] == frequency_[atoms.front()]) ++rarest;
    keep_rows(atoms, triangle, std::min(rarest, triangle.rows()));
    if (rarest >= triangle.rows()) return;
    Triangle& parent = front(Atoms(atoms.begin() + static_cast<std::ptrdiff_t>(rarest), atoms.end()));
    for (std::size_t i = rarest; i < triangle.rows(); ++i) {
      std::ranges::copy(triangle.row(i).subspan(rarest), parent.add_row());
    }
  }

  void keep_rows(const Atoms& atoms, const Triangle& triangle, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      if (atoms[i] == kOne) {
        plan_.constant += triangle.row(i).back() * triangle.row(i).back();
        continue;
      }
      const bool is_dense = count > kMostSparseAtoms;
      const Doubles row = triangle.row(i).subspan(is_dense ? 0 : i);
      plan_.rows.push_back({{atoms.end() - std::ssize(row), atoms.end()}, {row.begin(), row.end()}});
      plan_.saving -= is_dense ? dense_cost(row.size()) : sparse_cost(row.size());
    }
  }

  const std::vector<Term>& rows_;
  Expander expander_;
  /// The rows that can be expanded, pattern after pattern.
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> pattern_ends_;
  std::unordered_map<NodeId, std::size_t> frequency_;
  std::map<Atoms, Triangle, Wider> fronts_;
  Plan plan_;
};

}  // namespace

CollapsedSquares collapse_squares(const Graph& graph, const std::vector<bool>& inlined,
                                  const std::vector<Term>& rows) {
  Plan plan = Planner(rows, Expander(graph, &inlined)).by_pattern();
  const auto kept = static_cast<std::size_t>(std::ranges::count(plan.replaced, false));
  if (kept + plan.rows.size() > 32) {
    Plan dense = Planner(rows, Expander(graph, nullptr)).all_together();
    if (dense.saving > plan.saving) plan = std::move(dense);
  }
  if (plan.saving < 0.3 * static_cast<double>(rows.size())) return {std::vector<bool>(rows.size()), {}};

  const double sign = std::copysign(1.0, rows.front().weight);
  CollapsedSquares result{std::move(plan.replaced), {{}, sign * plan.constant}};
  std::vector<Real> operands;
  for (const Plan::Row& row : plan.rows) {
    operands.clear();
    for (const NodeId atom : row.atoms) operands.push_back(atom == kOne ? Real(1.0) : Real::of_node(atom));
    result.sum.add(square(current_graph->add_linear(row.coefficients, operands)), sign);
  }
  return result;
}

}  // namespace stanc
