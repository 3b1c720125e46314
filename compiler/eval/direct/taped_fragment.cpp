// Lays a taped fragment out and compiles it. taped_run.cpp runs it.
#include "eval/direct/taped_fragment.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>

#include "eval/direct/node_code.hpp"
#include "graph/recorder.hpp"
#include "graph/subgraph.hpp"

namespace stanc::eval::direct {

using namespace native;

namespace {

bool is_constant(const Location& location) {
  return location.container != nullptr && location.container->fixed;
}

std::size_t number_of(const Location& location) {
  return location.container != nullptr ? location.container->number : 0;
}

/// A Linear node as a chain of additions, so that its terms line up with other rows'.
Real added_in_turn(const Graph& graph, NodeId id, Reals operands) {
  Real total = 0.0;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    ++current_site;
    total += graph.is_plain_sum(id) ? operands[k] : graph.coefficient(id, k) * operands[k];
  }
  return total;
}

}  // namespace

TapedFragment::TapedFragment(std::shared_ptr<const Fragment> fragment, std::uint32_t lanes,
                             bool may_regroup_term, std::uint32_t state)
    : fragment_(std::move(fragment)), lanes_(lanes), state_(state) {
  lay_out_inputs();
  const std::vector<bool> active = fragment_->active_nodes();
  const auto is_active = [&](Real x) { return !x.is_constant() && active[x.node()]; };
  lay_out_stores(active);
  has_active_output_ = is_active(fragment_->term) || std::ranges::any_of(stores_, &Port::is_active);
  is_term_ = may_regroup_term && stores_.empty() && has_active_output_;
}

std::uint32_t TapedFragment::anchor_of(const Location& location) {
  const auto is_same = [&](const Location& known) {
    return known.container == location.container && known.anchor.bits() == location.anchor.bits();
  };
  // Neighbours mostly share theirs.
  const auto found = std::find_if(anchors_.rbegin(), anchors_.rend(), is_same);
  if (found != anchors_.rend()) return static_cast<std::uint32_t>(anchors_.rend() - found - 1);
  anchors_.push_back({location.container, location.anchor, 0});
  return static_cast<std::uint32_t>(anchors_.size() - 1);
}

void TapedFragment::lay_out_inputs() {
  const std::vector<bool> live = fragment_->live_nodes(), by_row = fragment_->row_dependent_nodes();
  std::array<std::vector<const Transfer*>, 4> groups;
  for (const Transfer& load : fragment_->loads) {
    const NodeId id = load.value.node();
    if (live[id])
      groups[load.is_active ? (by_row[id] ? 1 : 0) : is_constant(load.location) ? 3 : 2].push_back(&load);
  }
  for (const Transfer* load : groups.back()) {
    if (anchor_of(load->location) == constants_.size())
      constants_.push_back(*load->location.container->fixed);
  }
  constant_anchors_ = anchors_.size();
  const std::array ends{&shared_active_end_, &active_end_, &changeable_end_, &input_count_};
  std::uint32_t position = 0;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    first_constant_port_ = inputs_.size();
    std::ranges::sort(groups[group], {}, [&](const Transfer* load) {
      const Location& location = load->location;
      return std::tuple(number_of(location), location.anchor.bits(), location.offset);
    });
    for (const Transfer* load : groups[group]) {
      const NodeId id = load->value.node();
      const bool is_row = load->value.bits() == fragment_->row.bits();
      const Port::Kind kind = is_row            ? Port::Kind::Row
                              : load->is_word() ? Port::Kind::Word
                                                : Port::Kind::Real;
      const Port port{anchor_of(load->location),
                      static_cast<std::int32_t>(load->location.offset),
                      position,
                      by_row[id] ? lanes_ : 1,
                      kind,
                      load->is_active,
                      by_row[id]};
      if (inputs_.size() > first_constant_port_ && inputs_.back().is_followed_by(port)) {
        ++inputs_.back().length;
      } else {
        inputs_.push_back(port);
      }
      input_nodes_.push_back(id);
      position += port.lanes;
    }
    *ends[group] = position;
  }
  std::ranges::copy_if(inputs_, std::back_inserter(row_inputs_), &Port::is_by_row);
}

void TapedFragment::lay_out_stores(const std::vector<bool>& active) {
  // Stores with one anchor cannot meet, so their order is free. With several anchors, the later must win.
  for (const Transfer& store : fragment_->stores) outputs_.push_back(&store);
  std::map<const Variable*, std::set<std::uint64_t>> anchors;
  for (const Transfer& store : fragment_->stores)
    anchors[store.location.container].insert(store.location.anchor.bits());
  std::ranges::stable_sort(outputs_, {}, [&](const Transfer* store) {
    const Location& location = store->location;
    return std::pair(number_of(location), anchors[location.container].size() == 1 ? location.offset : 0);
  });
  std::uint32_t position = 0;
  for (const Transfer* const store : outputs_) {
    const bool is_active = store->is_active && !store->value.is_constant() && active[store->value.node()];
    const Port port{anchor_of(store->location),
                    static_cast<std::int32_t>(store->location.offset),
                    position,
                    lanes_,
                    store->is_word() ? Port::Kind::Word : Port::Kind::Real,
                    is_active};
    if (lanes_ == 1 && !stores_.empty() && stores_.back().is_followed_by(port)) {
      ++stores_.back().length;
    } else {
      stores_.push_back(port);
    }
    position += lanes_;
  }
}

/// The stores, each for all lanes, and then the sum of the terms.
std::vector<Real> TapedFragment::instantiate(Reals inputs) const {
  const Graph& graph = fragment_->graph;
  const std::vector<bool> live = fragment_->live_nodes();
  std::vector<Real> outputs(outputs_.size() * lanes_), terms;
  Subgraph copies(graph);
  for (std::uint32_t lane = 0; lane < lanes_; ++lane) {
    auto node = input_nodes_.begin();
    for (const Port& port : inputs_) {
      for (std::uint32_t k = 0; k < port.length; ++k)
        copies.set(Real::of_node(*node++),
                   inputs[port.position + k * port.lanes + (port.lanes > 1 ? lane : 0)]);
    }
    current_site = 0;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!live[id]) continue;
      // Nodes are batched by site: across the lanes if there are several, and else as in the program.
      current_site = lanes_ > 1 ? current_site + 1 : graph[id].site;
      const Real original = Real::of_node(id);
      if (graph[id].op == Op::Linear && lanes_ > 1) {
        copies.set(original, added_in_turn(graph, id, copies(graph.operands(id))));
      } else {
        copies.copy_node(id);
      }
      if (graph[id].checks != Domain::Any) check(copies(original), graph[id].checks, "a value");
    }
    for (const Real x : fragment_->unchecked_ints) {
      ++current_site;
      check(abs(copies(x)) <= std::numeric_limits<int>::max(), Domain::NonZero, "an int");
    }
    for (std::size_t k = 0; k < outputs_.size(); ++k) outputs[k * lanes_ + lane] = copies(outputs_[k]->value);
    terms.push_back(copies(fragment_->term));
  }
  ++current_site;
  outputs.push_back(sum(terms));
  return outputs;
}

const Tape& TapedFragment::tape() const {
  std::call_once(compiled_, [&] {
    const TapeMode mode = is_term_             ? TapeMode::LogDensity
                          : has_active_output_ ? TapeMode::Pullback
                                               : TapeMode::Values;
    tape_.emplace(record(input_count_, [&](Reals inputs) { return instantiate(inputs); }), mode,
                  TapeOptions{.splitting = Splitting::Never,
                              .output_rounding = rounding_,
                              .differentiated_inputs = active_end_});
  });
  return *tape_;
}

void TapedFragment::emit_locator(Assembler& out) {
  std::array<Word, 4> arguments{};
  locator_label_ = out.begin_function(arguments);
  const auto [cells, scratch, first_row, addresses] = arguments;
  const Label next_lane = out.new_label(), outside = out.new_label();
  const Word lane = out.word(0);
  out.place(next_lane);
  // Addresses come of ints, so neither the stack nor the RNG is read.
  NodeCode code(out, {cells, scratch, cells, cells}, *fragment_, {}, nullptr);
  code.set_row(out.compute(WordOp::Add, first_row, lane));
  code.test_bounds(outside);
  for (std::size_t k = 0; k < anchors_.size(); ++k) {
    Memory place = cell_at(addresses, static_cast<std::int64_t>(k * lanes_));
    place.index = lane;
    out.store(place, code.anchor_address(anchors_[k]));
  }
  out.move(lane, out.compute(WordOp::Add, lane, std::int64_t{1}));
  out.jump_if(Relation::Less, lane, std::int64_t{lanes_}, true, next_lane);
  out.return_word(out.word(1));
  out.place(outside);
  out.return_word(out.word(0));
  out.end_function();
}

void TapedFragment::link(const Code& code, OutputRounding rounding) {
  rounding_ = rounding;
  locator_ = code.function_at<Locator>(locator_label_);
}

}  // namespace stanc::eval::direct
