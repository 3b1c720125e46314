// Finds recurrences of log_sum_exp over sums, such as the forward algorithm of a hidden Markov model.
#pragma once

#include <cstdint>
#include <vector>

#include "tape/passes/linear.hpp"

namespace stanc {

/// What a node can be in a chain.
enum class Link : std::uint8_t {
  None,
  LogSumExp,
  /// The log of the sum in log_softmax. That has its terms' peak taken off, as have they. In a chain it
  /// stands for their log_sum_exp, so it cannot give the rest of the graph its value.
  Normaliser,
  /// It adds or subtracts other links, and weights: nodes of any other kind, and constants.
  Sum,
};

struct ChainNode {
  Link link = Link::None;
  /// A log_sum_exp that is only a term of another, as in an accumulator. The two count as one.
  bool is_nested = false;
  /// A weight may itself be a function of a chain. It then starts a later round.
  std::uint32_t round = 0;
  /// The most log_sum_exp on a path to it within its round.
  std::uint32_t step = 0;

  /// The first round in which it can be a weight.
  std::uint32_t ready() const { return link == Link::None ? round : round + 1; }
};

/// For each node; empty if the graph has no chain. Only free nodes are links.
std::vector<ChainNode> find_chains(const Graph& graph, const std::vector<std::uint32_t>& uses,
                                   const Roundings& roundings);

/// Replaces `operands` by the terms of a link, or for a Sum by its summands with their coefficients.
void list_operands(const Graph& graph, NodeId id, Link link, std::vector<Scaled>& operands);

}  // namespace stanc
