// The part of an Assembler that is the same on every processor. The id of a register or a label is asmjit's.
#pragma once

#include <string>

#include <asmjit/core.h>

#include "native/vector_assembler.hpp"

namespace stanc::native {

class AsmjitAssembler : public VectorAssembler {
 public:
  Label begin_function(std::span<Word> arguments) override;
  void return_word(Word result) override;
  void end_function() override;
  std::shared_ptr<const Code> finish() override;

  Label new_label() override;
  void place(Label label) override;

  Word call_for_word(const void* function, std::span<const Word> words) override;
  Float call_for_float(const void* function, std::span<const Word> words,
                       std::span<const Float> floats) override;

 protected:
  /// The subclass owns the compiler, and calls this once.
  void attach(asmjit::BaseCompiler& compiler);

  Word new_word() { return {new_register(asmjit::TypeId::kInt64)}; }
  virtual Float new_float(int lanes) = 0;
  int lanes_of(Float x) const;
  std::uint32_t new_register(asmjit::TypeId type);
  asmjit::BaseReg any_register(std::uint32_t id) const;
  Word in_register(WordOrConstant value);

  virtual asmjit::InvokeNode* invoke(const void* function, const asmjit::FuncSignature& signature) = 0;

 private:
  /// Keeps the first error, of which any others are consequences.
  struct FirstError : asmjit::ErrorHandler {
    void handleError(asmjit::Error error, const char* message, asmjit::BaseEmitter* origin) override;
    asmjit::Error code = asmjit::kErrorOk;
    std::string text;
  };

  asmjit::InvokeNode* call(const void* function, asmjit::TypeId result, std::span<const Word> words,
                           std::span<const Float> floats);

  FirstError error_;
  asmjit::CodeHolder code_;
  asmjit::BaseCompiler* compiler_ = nullptr;
  std::uint32_t first_register_of_function_ = 0;
};

/// The values are in the order of the key's enumeration.
template <class Value, std::size_t kCount, class Key>
Value pick(Key key, const Value (&values)[kCount]) {
  return values[static_cast<std::size_t>(key)];
}

std::unique_ptr<VectorAssembler> make_x86_assembler(int lanes);
std::unique_ptr<VectorAssembler> make_aarch64_assembler(int lanes);

}  // namespace stanc::native
