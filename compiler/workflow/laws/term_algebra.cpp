#include "workflow/laws/term_algebra.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "factors/terms.hpp"
#include "workflow/laws/law.hpp"

namespace stanc::laws {

using factors::DensityCall;
using factors::DensityRow;

std::vector<Real> TermAlgebra::operands(Real x) const {
  const Reals view = trace_.graph().operands(x.node());
  return {view.begin(), view.end()};
}

const DensityRow* TermAlgebra::builtin_row(Real x) const {
  const DensityRow* row = trace_.row_at(x);
  return row != nullptr && trace_.calls[row->call].function == nullptr ? row : nullptr;
}

const TermAlgebra::Reach& TermAlgebra::reach(NodeId node) {
  const Graph& graph = trace_.graph();
  for (auto id = static_cast<NodeId>(reaches_.size()); id <= node; ++id) {
    Reach own{.has_parameters = id < trace_.dimension};
    if (id >= trace_.dimension && id < graph.input_count()) own.first = own.last = id;
    for (const Real x : graph.operands(id)) {
      if (x.is_constant()) continue;
      const Reach& other = reaches_[x.node()];
      own = {std::min(own.first, other.first), std::max(own.last, other.last),
             own.has_parameters || other.has_parameters};
    }
    reaches_.push_back(own);
  }
  return reaches_[node];
}

bool TermAlgebra::reads_parameters(Real x) { return !x.is_constant() && reach(x.node()).has_parameters; }

bool TermAlgebra::may_read(Real x, Elements elements) {
  if (x.is_constant()) return false;
  const Reach& own = reach(x.node());
  const auto next = std::ranges::lower_bound(elements, own.first);
  return next != elements.end() && *next <= own.last;
}

bool TermAlgebra::reads(Real x, Elements elements) {
  if (!may_read(x, elements)) return false;
  std::unordered_set<NodeId> seen;
  for (std::vector<NodeId> open = {x.node()}; !open.empty();) {
    const NodeId node = open.back();
    open.pop_back();
    if (std::ranges::binary_search(elements, reach(node).first) ||
        std::ranges::binary_search(elements, reach(node).last))
      return true;
    for (const Real operand : trace_.graph().operands(node)) {
      if (may_read(operand, elements) && seen.insert(operand.node()).second) open.push_back(operand.node());
    }
  }
  return false;
}

std::vector<NodeId> TermAlgebra::readers(Real x, Elements elements, bool into_rows) {
  std::vector<NodeId> found;
  std::unordered_set<NodeId> seen;
  const auto visit = [&](Real next) {
    if (next.is_constant() || holds(next, Op::Input) || !seen.insert(next.node()).second) return;
    if (reads(next, elements)) found.push_back(next.node());
  };
  visit(x);
  for (std::size_t done = 0; done < found.size();) {
    const NodeId node = found[done++];
    if (!into_rows && builtin_row(Real::of_node(node)) != nullptr) continue;
    for (const Real operand : trace_.graph().operands(node)) visit(operand);
  }
  std::ranges::sort(found);
  return found;
}

// Of more than two terms, log_sum_exp is shift + log(sum(exp(term - shift))).
std::vector<Real> TermAlgebra::shifted_terms(Real logarithm) const {
  const Graph& graph = trace_.graph();
  const auto first_of = [&](Real node) { return graph.operands(node.node()).front(); };
  if (!holds(logarithm, Op::Log) || !holds(first_of(logarithm), Op::Linear) ||
      !graph.is_plain_sum(first_of(logarithm).node()))
    return {};
  std::vector<Real> differences = operands(first_of(logarithm));
  for (Real& term : differences) {
    if (!holds(term, Op::Exp) || !holds(first_of(term), Op::Sub)) return {};
    term = first_of(term);
    if (operands(term)[1].bits() != operands(differences[0])[1].bits()) return {};
  }
  return differences;
}

std::vector<Real> TermAlgebra::log_sum_exp_terms(Real x) const {
  if (holds(x, Op::LogSumExp)) return operands(x);
  if (!holds(x, Op::Add)) return {};
  std::vector<Real> terms = shifted_terms(operands(x)[1]);
  if (terms.empty() || operands(terms[0])[1].bits() != operands(x)[0].bits()) return {};
  for (Real& term : terms) term = operands(term)[0];
  return terms;
}

std::vector<Summand> TermAlgebra::summands(Real x) {
  const auto opens = [&](NodeId id) {
    const DensityRow* row = trace_.row_at(Real::of_node(id));
    return row == nullptr || (trace_.calls[row->call].function != nullptr &&
                              trace_.calls[row->call].part == DensityCall::Part::Density);
  };
  const factors::Term whole{x, 1};
  std::vector<Summand> leaves;
  for (const factors::Term& term : factors::split_terms(trace_, {&whole, 1}, opens))
    leaves.push_back({term.weight, term.node});
  // A long log_sum_exp has come apart from its shift, which is a negation.
  for (Summand& leaf : leaves) {
    const std::vector<Real> differences = shifted_terms(leaf.term);
    const Real shift = differences.empty() ? 0.0 : operands(differences[0])[1];
    if (!holds(shift, Op::Neg)) continue;
    const auto apart = std::ranges::find_if(leaves, [&](const Summand& other) {
      return other.coefficient == -leaf.coefficient && other.term.bits() == operands(shift)[0].bits();
    });
    if (apart == leaves.end()) continue;
    apart->coefficient = 0;
    leaf.term = shift + leaf.term;
  }
  std::erase_if(leaves, [](const Summand& leaf) { return leaf.coefficient == 0; });
  return leaves;
}

Real TermAlgebra::replaced(Real x, std::span<const NodeId> readers, NodeId node, Real value) {
  std::unordered_map<NodeId, Real> copies = {{node, value}};
  const auto copy_of = [&](Real original) {
    const auto found = original.is_constant() ? copies.end() : copies.find(original.node());
    return found == copies.end() ? original : found->second;
  };
  for (const NodeId id : readers) {
    std::vector<Real> parts = operands(Real::of_node(id));
    if (id == node ||
        std::ranges::none_of(parts, [&](Real part) { return copy_of(part).bits() != part.bits(); }))
      continue;
    if (trace_.graph()[id].op == Op::Block) throw Undrawable("its term is not made of distributions of it");
    for (Real& part : parts) part = copy_of(part);
    copies.emplace(id,
                   factors::is_marker(trace_.graph(), id) ? parts[0] : reapply(trace_.graph(), id, parts));
  }
  return copy_of(x);
}

Real sum_of(std::span<const Summand> summands) {
  std::vector<Real> terms;
  for (const auto& [coefficient, term] : summands)
    terms.push_back(coefficient == 1 ? term : coefficient * term);
  return sum(terms);
}

}  // namespace stanc::laws
