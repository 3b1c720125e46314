// Scalar instructions for the nodes of a fragment, each emitted when it is first asked for.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "eval/direct/arms.hpp"
#include "native/assembler.hpp"

namespace stanc::eval::direct {

/// What all the code of one function has at hand.
struct Registers {
  native::Word cells;
  /// Routine::kScratchCells of them.
  native::Word scratch;
  /// The AdjointStack::Top.
  native::Word top;
  native::Word rng;
};

inline native::Memory cell_at(native::Word base, std::int64_t cell) {
  return {base, static_cast<std::int32_t>(cell * static_cast<std::int64_t>(sizeof(Cell)))};
}

class NodeCode {
 public:
  /// `roots` are all the values that will be asked for, besides addresses and checked nodes. Unless `routine`
  /// is null, the code may keep things in further cells of it.
  NodeCode(native::Assembler& out, const Registers& registers, const Fragment& fragment,
           std::vector<Real> roots, Routine* routine);

  /// Before anything else: the load of the row is to give this instead.
  void set_row(native::Word row);
  /// Before any other load.
  void test_bounds(native::Label if_outside);

  native::Float number(Real x);
  /// Of an int.
  native::Word word(Real x);
  /// Of an active load: its variable on the stack, or AdjointStack::kNowhere.
  native::Word stack_variable(NodeId load);
  native::Memory memory(const Location& location);
  /// Where Location::offset counts from.
  native::Word anchor_address(const Location& location);

  /// Makes the draws up to this node, in order.
  void draw_up_to(NodeId last);
  /// Computes all that jump_if() will need.
  void prepare_jump(Real condition);
  /// Jumps if whether `condition` is not zero is `when`.
  void jump_if(Real condition, bool when, native::Label to);
  void check(NodeId id, native::Label if_failed);
  /// That a result fits 32 bits.
  void check_int(Real x, native::Label if_failed);

 private:
  /// `condition` holds where whether a stands in the relation to b is `holds`.
  struct Comparison {
    native::Relation relation;
    Real a, b;
    bool holds;
  };

  bool is_int(Real x) const;
  bool is_word(Real x) const;
  bool is_whole(Real x) const;
  Comparison as_comparison(Real condition) const;
  native::WordOrConstant word_or_constant(Real x);
  native::Word compute_word(NodeId id);
  native::Float compute_number(NodeId id);
  native::Float load(const Transfer& load);
  native::Float divide(Real dividend, Real divisor);
  native::Float add_up(NodeId linear);
  native::Word quotient(native::Word dividend, std::int64_t divisor);
  native::Float call(NodeId id);
  native::Float call_unless_repeated(NodeId id, native::Float argument, const auto& emit);
  /// Runs `emit` only where the arms are taken, and gives zero elsewhere.
  native::Float within(const std::vector<Arm>& arms, const auto& emit);
  native::Word base_of(const Variable& container);

  native::Assembler& out_;
  Registers registers_;
  const Fragment& fragment_;
  const Graph& graph_;
  std::vector<std::vector<Arm>> arms_;
  Routine* routine_;
  std::vector<bool> is_whole_;
  /// Whether a node reads only what a loop is likely to leave alone.
  std::vector<bool> is_steady_;
  std::vector<std::optional<native::Float>> numbers_;
  std::vector<std::optional<native::Word>> words_;
  std::map<NodeId, native::Word> stack_variables_;
  std::map<const Variable*, native::Word> bases_;
  std::vector<NodeId> draws_;
  std::size_t draws_made_ = 0;
};

}  // namespace stanc::eval::direct
