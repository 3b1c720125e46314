#include "native/reuse_registers.hpp"

#include <map>
#include <utility>
#include <vector>

namespace stanc::native {
namespace {

using asmjit::BaseNode;
using asmjit::Operand;

constexpr std::uint64_t kCopy = 1;

/// Replaces the id of each register that the node mentions by visit(id).
void map_registers(BaseNode& node, const auto& visit) {
  const auto map_operand = [&](Operand& operand) {
    if (operand.isReg()) operand.as<asmjit::BaseReg>().setId(visit(operand.id()));
    if (!operand.isMem()) return;
    auto& memory = operand.as<asmjit::BaseMem>();
    if (memory.hasBaseReg() && !memory.isRegHome()) memory.setBaseId(visit(memory.baseId()));
    if (memory.hasIndexReg()) memory.setIndexId(visit(memory.indexId()));
  };
  if (!node.isInst()) return;
  auto& instruction = *node.as<asmjit::InstNode>();
  for (std::uint32_t k = 0; k < instruction.opCount(); ++k) map_operand(instruction.op(k));
  if (instruction.hasExtraReg()) instruction.extraReg().setId(visit(instruction.extraReg().id()));
  if (!node.isInvoke()) return;
  auto& call = *node.as<asmjit::InvokeNode>();
  for (std::uint32_t k = 0; k < call.argCount(); ++k) map_operand(call.arg(k, 0));
  map_operand(call.ret());
}

bool is_copy(const BaseNode& node) { return node.userDataAsUInt64() == kCopy; }

class Renamer {
 public:
  Renamer(asmjit::BaseCompiler& compiler, std::uint32_t first_register)
      : compiler_(compiler),
        first_id_(Operand::indexToVirtId(first_register)),
        lives_(compiler.virtRegs().size() - first_register) {}

  void find_lives() {
    for (std::uint32_t k = 0; k < compiler_.func()->argCount(); ++k)
      lives_[k] = {.first = 1, .is_local = false};
    Position label = 0;
    Position jump = 0;
    for_each_node([&](BaseNode& node, Position now) {
      if (node.isLabel()) label = now;
      if (is_jump(node)) jump = now;
      if (is_copy(node)) note_copy(*node.as<asmjit::InstNode>(), jump, now);
      map_registers(node, [&](std::uint32_t id) {
        Life& life = life_of(id);
        if (life.first == 0) life.first = now;
        if (life.first < label) life.is_local = false;
        life.last = now;
        return id;
      });
    });
  }

  void rename() {
    for_each_node([&](BaseNode& node, Position now) {
      // An instruction reads before it writes, so its result can take the name of an operand that dies.
      map_registers(node, [&](std::uint32_t id) { return release_if_last(id, now); });
      map_registers(node, [&](std::uint32_t id) { return name_of(id); });
      if (!is_copy(node)) return;
      const auto& copy = *node.as<asmjit::InstNode>();
      if (copy.op(0).id() == copy.op(1).id()) compiler_.removeNode(&node);
    });
  }

 private:
  /// Of a node in the function, from 1.
  using Position = std::uint32_t;

  struct Life {
    Position first = 0;
    Position last = 0;
    /// Whether no label lies between the two.
    bool is_local = true;
    bool is_released = false;
    /// A register to which this one is copied, and which it could have been all along until then.
    std::uint32_t copied_to = 0;
    Position copied_at = 0;
    std::uint32_t name = 0;

    bool becomes_its_copy() const { return is_local && copied_at == last; }
  };

  void for_each_node(const auto& visit) {
    Position position = 0;
    for (BaseNode* next = compiler_.func(); !next->isSentinel();)
      visit(*std::exchange(next, next->next()), ++position);
  }

  static bool is_jump(const BaseNode& node) {
    return node.isInst() && node.as<asmjit::InstNode>()->op(0).isLabel();
  }

  Life& life_of(std::uint32_t id) { return lives_[id - first_id_]; }

  void note_copy(const asmjit::InstNode& copy, Position last_jump, Position now) {
    const Life& to = life_of(copy.op(0).id());
    Life& from = life_of(copy.op(1).id());
    if (to.first == 0 || to.first >= from.first || to.last > from.first || last_jump > from.first) return;
    from.copied_to = copy.op(0).id();
    from.copied_at = now;
  }

  std::vector<std::uint32_t>& free_names(std::uint32_t id) {
    return free_names_[compiler_.virtRegById(id)->typeId()];
  }

  std::uint32_t release_if_last(std::uint32_t id, Position now) {
    Life& life = life_of(id);
    if (life.is_local && life.last == now && life.first != now && !life.becomes_its_copy() &&
        !std::exchange(life.is_released, true)) {
      free_names(id).push_back(life.name);
    }
    return id;
  }

  std::uint32_t name_of(std::uint32_t id) {
    Life& life = life_of(id);
    if (life.name != 0) return life.name;
    if (life.becomes_its_copy()) return life.name = name_of(life.copied_to);
    std::vector<std::uint32_t>& names = free_names(id);
    if (!life.is_local || names.empty()) return life.name = id;
    life.name = names.back();
    names.pop_back();
    return life.name;
  }

  asmjit::BaseCompiler& compiler_;
  std::uint32_t first_id_;
  std::vector<Life> lives_;
  std::map<asmjit::TypeId, std::vector<std::uint32_t>> free_names_;
};

}  // namespace

void mark_as_copy(asmjit::BaseNode& node) { node.setUserDataAsUInt64(kCopy); }

void reuse_registers(asmjit::BaseCompiler& compiler, std::uint32_t first_register) {
  Renamer renamer(compiler, first_register);
  renamer.find_lives();
  renamer.rename();
}

}  // namespace stanc::native
