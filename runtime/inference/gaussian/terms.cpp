#include "inference/gaussian/terms.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/recorder.hpp"

namespace stanc::gaussian {
namespace {

class Splitter {
 public:
  Splitter(const Graph& graph, const std::vector<Dependence>& dependence)
      : graph_(graph), dependence_(dependence), is_wanted_(dependence.size()) {}

  Terms split(Real log_density) {
    open(log_density);
    find_predictors();
    find_forms();
    for (const auto& [precision, node] : squares_) terms_.exact.add_square(precision, forms_.at(node));
    for (const Real predictor : terms_.predictors) terms_.forms.push_back(forms_.at(predictor.node()));
    return std::move(terms_);
  }

 private:
  Dependence of(Real x) const { return x.is_constant() ? Dependence::None : dependence_[x.node()]; }
  bool varies(Real x) const { return of(x) != Dependence::None; }
  bool open_sum(NodeId id, const auto& add) {
    current_site = graph_[id].site;
    return for_each_summand(
        graph_, id, [this](Real x) { return varies(x); }, add);
  }

  /// Takes the target's weight back through sums and multiples, the latest node first.
  void open(Real log_density) {
    std::map<NodeId, Total> weights;
    if (varies(log_density)) weights[log_density.node()].add({});
    Total rest;
    while (!weights.empty()) {
      const auto latest = weights.extract(std::prev(weights.end()));
      const NodeId id = latest.key();
      const Monomial weight = latest.mapped().as_monomial();
      const auto pass_on = [&](Real operand, Monomial factor) {
        if (varies(operand)) weights[operand.node()].add(weight * factor);
      };
      if (open_sum(id, pass_on)) continue;
      const Op op = graph_[id].op;
      const Reals x = graph_.operands(id);
      if (op == Op::Input) {
        terms_.exact.add_linear(weight, LinearForm{{id, {}}});
      } else if ((op == Op::Square || (op == Op::Mul && x[0].bits() == x[1].bits())) &&
                 of(x[0]) == Dependence::Affine) {
        is_wanted_[x[0].node()] = true;
        squares_.emplace_back(Monomial{-2} * weight, x[0].node());
      } else {
        curved_.push_back(id);
        rest.add(weight * Monomial::of(Real::of_node(id)));
      }
    }
    terms_.rest = rest.value();
  }

  void find_predictors() {
    std::vector<bool> is_reached(dependence_.size());
    for (const NodeId id : curved_) is_reached[id] = true;
    for (auto id = static_cast<NodeId>(dependence_.size()); id-- > 0;) {
      if (!is_reached[id]) continue;
      const Op op = graph_[id].op;
      if (dependence_[id] == Dependence::Affine) {
        terms_.predictors.push_back(Real::of_node(id));
        is_wanted_[id] = true;
      } else if (op != Op::Select && !has_no_derivative(op) && op != Op::Output) {
        for (const Real x : graph_.operands(id)) {
          if (varies(x)) is_reached[x.node()] = true;
        }
      }
    }
    std::ranges::reverse(terms_.predictors);
  }

  void find_forms() {
    for (auto id = static_cast<NodeId>(dependence_.size()); id-- > 0;) {
      for (const Real x : is_wanted_[id] ? graph_.operands(id) : Reals()) {
        if (varies(x)) is_wanted_[x.node()] = true;
      }
    }
    for (NodeId id = 0; id < dependence_.size(); ++id) {
      if (!is_wanted_[id]) continue;
      LinearForm form;
      const auto add = [&](Real operand, Monomial factor) {
        if (!varies(operand)) return form.push_back({kOne, factor * Monomial::of(operand)});
        for (const auto& [index, coefficient] : forms_.at(operand.node()))
          form.push_back({index, factor * coefficient});
      };
      if (!open_sum(id, add)) form.push_back({id, {}});
      tidy(form);
      forms_.emplace(id, std::move(form));
    }
  }

  const Graph& graph_;
  const std::vector<Dependence>& dependence_;
  /// The nodes whose forms are needed.
  std::vector<bool> is_wanted_;
  std::vector<std::pair<Monomial, NodeId>> squares_;
  std::vector<NodeId> curved_;
  std::unordered_map<NodeId, LinearForm> forms_;
  Terms terms_;
};

}  // namespace

Terms split_terms(const Graph& graph, Real log_density, const std::vector<Dependence>& dependence) {
  return Splitter(graph, dependence).split(log_density);
}

}  // namespace stanc::gaussian
