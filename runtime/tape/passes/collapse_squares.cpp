#include "tape/passes/collapse_squares.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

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
    if (rows() >= width_ + kBlock) compress();
    entries_.resize(entries_.size() + width_);
    return &entries_[entries_.size() - width_];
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
    for (std::size_t steps = 0; !pending_.empty(); ++steps) {
      if (steps + pending_.size() > 4 * kMostAtoms) return false;
      const Term term = pending_.back();
      pending_.pop_back();
      const bool passes = steps == 0 || passes_through(term.node);
      const auto visit = [&](Real x, double coefficient) {
        if (x.is_constant()) {
          terms_.front().weight += term.weight * coefficient * x.constant();
        } else {
          (graph_[x.node()].op == Op::Input ? terms_ : pending_)
              .push_back({x.node(), term.weight * coefficient});
        }
      };
      if (!passes || !visit_linear(graph_, term.node, visit)) terms_.push_back(term);
    }
    return terms_.size() <= kMostAtoms &&
           std::ranges::all_of(terms_, [](Term term) { return std::fabs(term.weight) < 1e100; });
  }

  const std::vector<Term>& terms() const { return terms_; }

 private:
  bool passes_through(NodeId id) const {
    if (inlined_ == nullptr || id >= inlined_->size() || (*inlined_)[id]) return true;
    return graph_[id].op == Op::Linear && !graph_.is_plain_sum(id);
  }

  const Graph& graph_;
  const std::vector<bool>* inlined_;
  std::vector<Term> pending_;
  std::vector<Term> terms_;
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
    for (std::uint32_t i = 0; i < rows.size(); ++i) {
      if (!expander_.expand(rows[i].node) || !(std::fabs(rows[i].weight) < 1e100)) continue;
      std::uint64_t hash = 0;
      for (const Term& term : expander_.terms()) hash = mix_hash(hash, term.node);
      patterns_.emplace_back(hash, i);
    }
    std::ranges::sort(patterns_);
    for_each_pattern([&](Patterns same) {
      expander_.expand(rows_[same.front().second].node);
      if (frequency_.size() > rows_.size() / 2 + kMostAtoms)
        return;  // Nearly every row has an atom of its own.
      for (const Term& term : expander_.terms()) frequency_[term.node] += same.size();
    });
    frequency_[kOne] = SIZE_MAX;
  }

  Plan by_pattern() && {
    for_each_pattern([&](Patterns same) {
      if (same.size() < 2) return;
      expander_.expand(rows_[same.front().second].node);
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
    const std::size_t width = frequency_.size();
    const double work = static_cast<double>(patterns_.size()) * static_cast<double>(width * width);
    if (width > kMostAtoms || patterns_.size() < 2 * width || work > 1e9) return std::move(plan_);
    Atoms atoms;
    for (const auto& entry : frequency_) atoms.push_back(entry.first);
    take(patterns_, sorted(std::move(atoms)));
    auto& [front_atoms, triangle] = *fronts_.begin();
    triangle.compress();
    keep_rows(front_atoms, triangle, triangle.rows());
    return std::move(plan_);
  }

 private:
  using Patterns = std::span<const std::pair<std::uint64_t, std::uint32_t>>;
  struct Wider {
    bool operator()(const Atoms& a, const Atoms& b) const {
      return a.size() != b.size() ? a.size() > b.size() : a < b;
    }
  };

  template <class Visit>
  void for_each_pattern(Visit visit) {
    for (std::size_t start = 0, end = 0; start < patterns_.size(); start = end) {
      while (end < patterns_.size() && patterns_[end].first == patterns_[start].first) ++end;
      visit(Patterns(patterns_).subspan(start, end - start));
    }
  }

  Atoms sorted(Atoms atoms) {
    std::ranges::sort(atoms, {}, [&](NodeId atom) { return std::pair(frequency_[atom], atom); });
    atoms.erase(std::unique(atoms.begin(), atoms.end()), atoms.end());
    return atoms;
  }

  Triangle& front(const Atoms& atoms) { return fronts_.try_emplace(atoms, atoms.size()).first->second; }

  void take(Patterns rows, const Atoms& atoms) {
    Triangle& triangle = front(atoms);
    std::vector<std::size_t> columns;  // Of the last row's terms, which the next row most likely repeats.
    for (const auto& pattern : rows) {
      const Term& row = rows_[pattern.second];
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
      plan_.replaced[pattern.second] = true;
      plan_.saving += sparse_cost(terms.size());
    }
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
  /// The hash of each row's atoms, with the row's index.
  std::vector<std::pair<std::uint64_t, std::uint32_t>> patterns_;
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
