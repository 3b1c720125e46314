// The recorded computation: a flat array of nodes in which operands come before their users.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "graph/block.hpp"
#include "graph/checks.hpp"
#include "graph/hash_index.hpp"
#include "graph/op.hpp"
#include "graph/recording.hpp"

namespace stanc {

struct BlockCall {
  std::shared_ptr<const Block> block;
  NodeId node;
  std::uint32_t output_count;
  /// Recorded in an attempt that was rolled back.
  bool abandoned = false;
};

class Node {
 public:
  Op op = Op::Input;
  /// The point is rejected unless the node's value lies here.
  Domain checks = Domain::Any;

 private:
  friend class Graph;
  static constexpr std::uint8_t kListed = 3;
  struct List {
    const void* detail;  // A Primitive, a BlockCall or coefficients.
    std::uint32_t first;
    std::uint32_t count;
  };

  std::uint8_t inline_count_ = 0;

 public:
  Site site = 0;

 private:
  union {
    Real inline_[2] = {};
    List list_;
  };
};
static_assert(sizeof(Node) == 24);

class Graph {
 public:
  /// With this many nodes a model needs about 8 GB while compiling.
  static constexpr std::size_t kMaxNodes = 60'000'000;

  explicit Graph(std::size_t input_count);

  std::size_t size() const { return nodes_.size(); }
  /// What compiling it costs, in nodes.
  std::size_t weight() const { return nodes_.size() + lists_.size() / 4; }
  std::size_t input_count() const { return input_count_; }
  std::vector<Real> inputs() const;
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  Node& operator[](NodeId id) { return nodes_[id]; }
  /// Whether `x` is a node with this operation.
  bool holds(Real x, Op op) const { return !x.is_constant() && nodes_[x.node()].op == op; }

  /// Valid until the next node is added.
  Reals operands(NodeId id) const {
    const Node& node = nodes_[id];
    if (node.inline_count_ != Node::kListed) return {node.inline_, node.inline_count_};
    return {lists_.data() + node.list_.first, node.list_.count};
  }
  /// Of an operation up to Op::Call.
  const Primitive& primitive(NodeId id) const;
  /// Of a Linear node; empty for a plain sum.
  Doubles coefficients(NodeId id) const {
    const Node::List& list = nodes_[id].list_;
    return {static_cast<const double*>(list.detail), list.detail != nullptr ? list.count : 0};
  }
  double coefficient(NodeId id, std::size_t index) const {
    const auto* coefficients = static_cast<const double*>(nodes_[id].list_.detail);
    return coefficients != nullptr ? coefficients[index] : 1.0;
  }
  /// Whether a Linear node has only unit coefficients, as sum() makes it.
  bool is_plain_sum(NodeId id) const { return nodes_[id].list_.detail == nullptr; }
  /// Equal for Linear nodes that were recorded with the same operands.
  std::uint32_t operand_list(NodeId id) const { return nodes_[id].list_.first; }
  const BlockCall& block_call(NodeId id) const {
    return *static_cast<const BlockCall*>(nodes_[id].list_.detail);
  }
  /// In the order of the program.
  const std::deque<BlockCall>& block_calls() const { return block_calls_; }

  // Each of these returns an existing node if there is an equal one.
  Real add(Op op, Reals operands, const Primitive* function = nullptr);
  /// Without coefficients it is a plain sum.
  Real add_linear(Doubles coefficients, Reals operands);
  NodeId add_block(std::shared_ptr<const Block> block, Reals guard_and_inputs, std::size_t output_count);
  /// A further input, after other nodes.
  Real add_input();

  // Passes rewrite nodes in place. New operands must precede the node.
  void replace_with_linear(NodeId id, Doubles coefficients, Reals operands);
  void replace(NodeId id, Op op, Reals operands);
  /// Frees the indexes: nodes added later are merged only with each other.
  void stop_merging();

  /// See pin_constants() and roll_back() in recording.hpp.
  void pin(Doubles constants);
  void roll_back(std::size_t node_count);

 private:
  void check_size() const;
  /// A node with these operands that `matches`, or else the next id, which the caller then fills.
  NodeId find_or_reserve(Reals operands, const auto& hash, const auto& matches);
  NodeId append(const Node& node);
  void set_operands(Node& node, Reals operands, const void* detail);
  std::uint32_t intern(Reals operands);
  const double* keep(Doubles coefficients);

  std::size_t input_count_;
  std::vector<Node> nodes_;
  std::vector<Real> lists_;
  std::vector<std::vector<double>> coefficient_chunks_;
  std::vector<Doubles> pinned_;
  std::deque<BlockCall> block_calls_;
  /// For each node: the first whose latest operand it is, among those that do not follow it closely; or 0.
  std::vector<NodeId> distant_users_;
  /// What intern() last returned.
  Node::List last_list_ = {};
  HashIndex node_index_;
  HashIndex list_index_;
  HashIndex block_index_;
};

/// Node `id` of `graph` with other operands, in the current recording. Not for inputs, blocks or their
/// outputs.
Real reapply(const Graph& graph, NodeId id, Reals operands);

}  // namespace stanc
