#include "graph/graph.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "graph/hash_words.hpp"

namespace stanc {
namespace {

template <class Word>
bool same_bits(std::span<const Word> a, std::span<const Word> b) {
  return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin(), [](Word x, Word y) {
           return std::bit_cast<std::uint64_t>(x) == std::bit_cast<std::uint64_t>(y);
         });
}

[[noreturn]] void refuse_size() {
  throw EvaluationError(
      fmt::format("the model is too large: the limit is {} operations on parameters", Graph::kMaxNodes));
}

}  // namespace

Graph::Graph(std::size_t input_count) : input_count_(input_count) {
  if (input_count > kMaxNodes) refuse_size();
  nodes_.resize(input_count);
}

std::vector<Real> Graph::inputs() const {
  std::vector<Real> nodes(input_count_);
  for (NodeId id = 0; id < input_count_; ++id) nodes[id] = Real::of_node(id);
  return nodes;
}

const Primitive& Graph::primitive(NodeId id) const {
  const Node& node = nodes_[id];
  return node.op == Op::Call ? *static_cast<const Primitive*>(node.list_.detail) : primitive_of(node.op);
}

void Graph::check_size() const {
  if (nodes_.size() >= kMaxNodes || lists_.size() >= 8 * kMaxNodes) refuse_size();
}

// In a large graph every search of the index misses the cache, so most nodes are kept out of it: those that
// closely follow their latest operand, as in a loop, and its first distant user, as in vector arithmetic.
NodeId Graph::find_or_reserve(Reals operands, const auto& hash, const auto& matches) {
  constexpr NodeId kNearby = 8;
  check_size();
  const auto fresh = static_cast<NodeId>(size());
  NodeId after_operands = 0;
  for (const Real x : operands) {
    if (!x.is_constant()) after_operands = std::max(after_operands, x.node() + 1);
  }
  for (NodeId id = after_operands; id < std::min(fresh, after_operands + kNearby); ++id) {
    if (matches(id)) return id;
  }
  if (fresh < after_operands + kNearby) return fresh;
  if (after_operands >= distant_users_.size()) distant_users_.resize(fresh);
  NodeId& user = distant_users_[after_operands];
  if (user == 0) return user = fresh;
  return matches(user) ? user : node_index_.find_or_insert(hash(), fresh, matches);
}

NodeId Graph::append(const Node& node) {
  check_size();
  // Copying a large graph is costly, and room that is never touched takes no memory.
  if (nodes_.size() == nodes_.capacity()) nodes_.reserve(std::min(4 * nodes_.size() + 16, kMaxNodes));
  nodes_.push_back(node);
  nodes_.back().site = current_site;
  return static_cast<NodeId>(nodes_.size() - 1);
}

void Graph::set_operands(Node& node, Reals operands, const void* detail) {
  if (node.op < Op::Call && operands.size() <= 2) {
    node.inline_count_ = static_cast<std::uint8_t>(operands.size());
    for (std::size_t k = 0; k < operands.size(); ++k) node.inline_[k] = operands[k];
    return;
  }
  node.inline_count_ = Node::kListed;
  node.list_ = {detail, static_cast<std::uint32_t>(lists_.size()),
                static_cast<std::uint32_t>(operands.size())};
  lists_.insert(lists_.end(), operands.begin(), operands.end());
}

Real Graph::add(Op op, Reals operands, const Primitive* function) {
  const auto hash = [&] { return hash_words(mix_hash(1, static_cast<std::uint64_t>(op)), operands); };
  const NodeId id = find_or_reserve(operands, hash, [&](NodeId other) {
    return nodes_[other].op == op && same_bits(this->operands(other), operands) &&
           (op != Op::Call || nodes_[other].list_.detail == function);
  });
  if (id == size()) {
    Node node;
    node.op = op;
    set_operands(node, operands, function);
    append(node);
  }
  return Real::of_node(id);
}

std::uint32_t Graph::intern(Reals operands) {
  const auto matches = [&](std::uint32_t first) {
    return first + operands.size() <= lists_.size() &&
           same_bits(Reals(lists_).subspan(first, operands.size()), operands);
  };
  if (operands.size() == last_list_.count && matches(last_list_.first)) return last_list_.first;
  const auto fresh = static_cast<std::uint32_t>(lists_.size());
  const std::uint32_t first = list_index_.find_or_insert(hash_words(2, operands), fresh, matches);
  if (first == fresh) lists_.insert(lists_.end(), operands.begin(), operands.end());
  last_list_ = {nullptr, first, static_cast<std::uint32_t>(operands.size())};
  return first;
}

const double* Graph::keep(Doubles coefficients) {
  if (coefficients.empty()) return nullptr;
  const auto after = std::ranges::upper_bound(pinned_, coefficients.data(), std::less{}, &Doubles::data);
  if (after != pinned_.begin()) {
    const Doubles range = *std::prev(after);
    if (std::less_equal{}(coefficients.data() + coefficients.size(), range.data() + range.size())) {
      return coefficients.data();
    }
  }
  // A chunk never grows past what it reserved, so pointers into it stay valid.
  auto* chunk = coefficient_chunks_.empty() ? nullptr : &coefficient_chunks_.back();
  if (chunk != nullptr && chunk->size() >= coefficients.size()) {
    const Doubles latest = Doubles(*chunk).last(coefficients.size());
    if (same_bits(latest, coefficients)) return latest.data();
  }
  if (chunk == nullptr || chunk->size() + coefficients.size() > chunk->capacity()) {
    const std::size_t usual = std::size_t{256} << std::min<std::size_t>(coefficient_chunks_.size(), 10);
    chunk = &coefficient_chunks_.emplace_back();
    chunk->reserve(std::max(usual, coefficients.size()));
  }
  return &*chunk->insert(chunk->end(), coefficients.begin(), coefficients.end());
}

Real Graph::add_linear(Doubles coefficients, Reals operands) {
  const std::uint32_t first = intern(operands);
  const auto hash = [&] { return mix_hash(hash_words(3, coefficients), first); };
  const NodeId id = find_or_reserve(operands, hash, [&](NodeId other) {
    const Node& node = nodes_[other];
    return node.op == Op::Linear && node.list_.first == first && node.list_.count == operands.size() &&
           same_bits(this->coefficients(other), coefficients);
  });
  if (id == size()) {
    Node node;
    node.op = Op::Linear;
    node.inline_count_ = Node::kListed;
    node.list_ = {keep(coefficients), first, static_cast<std::uint32_t>(operands.size())};
    append(node);
  }
  return Real::of_node(id);
}

NodeId Graph::add_block(std::shared_ptr<const Block> block, Reals guard_and_inputs,
                        std::size_t output_count) {
  if (block->mergeable() && !block->has_effects()) {
    const std::string name = block->name();
    const std::uint64_t hash = hash_words(std::hash<std::string>{}(name), guard_and_inputs);
    const auto fresh = static_cast<std::uint32_t>(block_calls_.size());
    const std::uint32_t index = block_index_.find_or_insert(hash, fresh, [&](std::uint32_t other) {
      const BlockCall& call = block_calls_[other];
      return call.output_count == output_count && same_bits(operands(call.node), guard_and_inputs) &&
             call.block->name() == name;
    });
    if (index != fresh) {
      block_calls_[index].abandoned = false;
      return block_calls_[index].node;
    }
  }
  const auto id = static_cast<NodeId>(size());
  block_calls_.push_back({std::move(block), id, static_cast<std::uint32_t>(output_count)});
  Node node;
  node.op = Op::Block;
  set_operands(node, guard_and_inputs, &block_calls_.back());
  append(node);

  Node output;
  output.op = Op::Output;
  output.inline_count_ = 1;
  output.inline_[0] = Real::of_node(id);
  for (std::size_t k = 0; k < output_count; ++k) append(output);
  return id;
}

Real Graph::add_input() { return Real::of_node(append(Node())); }

void Graph::replace_with_linear(NodeId id, Doubles coefficients, Reals operands) {
  nodes_[id].op = Op::Linear;
  set_operands(nodes_[id], operands, keep(coefficients));
}

void Graph::replace(NodeId id, Op op, Reals operands) {
  nodes_[id].op = op;
  set_operands(nodes_[id], operands, nullptr);
}

void Graph::stop_merging() {
  node_index_ = list_index_ = HashIndex();
  distant_users_ = std::vector<NodeId>();
}

void Graph::pin(Doubles constants) {
  pinned_.insert(std::ranges::upper_bound(pinned_, constants.data(), std::less{}, &Doubles::data), constants);
}

void Graph::roll_back(std::size_t node_count) {
  for (auto call = block_calls_.rbegin(); call != block_calls_.rend() && call->node >= node_count; ++call) {
    call->abandoned = true;
  }
  // A check would keep its node alive, and with it any abandoned draw that it depends on.
  for (auto id = static_cast<NodeId>(node_count); id < size(); ++id) (*this)[id].checks = Domain::Any;
}

Real reapply(const Graph& graph, NodeId id, Reals operands) {
  const Op op = graph[id].op;
  if (op < Op::Call) return apply(op, operands);
  if (op == Op::Call) return call(graph.primitive(id), operands);
  if (graph.is_plain_sum(id)) return sum(operands);
  const Doubles coefficients = graph.coefficients(id);
  return dot(std::vector<Real>(coefficients.begin(), coefficients.end()), operands);
}

}  // namespace stanc
