#include "native/reuse_registers.hpp"

#include <map>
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

class Renamer {
 public:
  Renamer(asmjit::BaseCompiler& compiler, std::uint32_t first_register)
      : compiler_(compiler),
        first_id_(Operand::indexToVirtId(first_register)),
        lives_(compiler.virtRegs().size() - first_register) {}

  void find_lives() {
    const BaseNode* label = nullptr;
    for (BaseNode* node = compiler_.func(); !node->isSentinel(); node = node->next()) {
      if (node->isLabel()) label = node;
      map_registers(*node, [&](std::uint32_t id) {
        if (id < first_id_) return id;
        Life& life = lives_[id - first_id_];
        if (life.first == nullptr) life = {.first = node, .label = label};
        life.last = life.label == label ? node : nullptr;
        return id;
      });
    }
  }

  void rename() {
    for (BaseNode* node = compiler_.func(); !node->isSentinel(); node = node->next()) {
      // An instruction reads before it writes, so its result can take the name of an operand that dies.
      map_registers(*node, [&](std::uint32_t id) { return release_if_last(id, node); });
      map_registers(*node, [&](std::uint32_t id) { return name_of(id); });
      if (is_idle_copy(*node)) {
        node = node->prev();
        compiler_.removeNode(node->next());
      }
    }
  }

 private:
  struct Life {
    const BaseNode* first = nullptr;
    /// Null if the register is mentioned beyond the next label, or if its name has been released.
    const BaseNode* last = nullptr;
    const BaseNode* label = nullptr;
    std::uint32_t name = 0;
  };

  std::vector<std::uint32_t>& free_names(std::uint32_t id) {
    return free_names_[compiler_.virtRegById(id)->typeId()];
  }

  std::uint32_t release_if_last(std::uint32_t id, const BaseNode* node) {
    if (id < first_id_) return id;
    Life& life = lives_[id - first_id_];
    if (life.last == node && life.first != node) {
      life.last = nullptr;
      free_names(id).push_back(life.name);
    }
    return id;
  }

  std::uint32_t name_of(std::uint32_t id) {
    if (id < first_id_) return id;
    Life& life = lives_[id - first_id_];
    if (life.name != 0) return life.name;
    std::vector<std::uint32_t>& names = free_names(id);
    if (life.last == nullptr || names.empty()) return life.name = id;
    life.name = names.back();
    names.pop_back();
    return life.name;
  }

  static bool is_idle_copy(const BaseNode& node) {
    if (node.userDataAsUInt64() != kCopy) return false;
    const auto& copy = *node.as<asmjit::InstNode>();
    return copy.op(0).id() == copy.op(1).id();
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
