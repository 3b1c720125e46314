#include "native/asmjit_assembler.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include <fmt/core.h>

#include "native/executable_code.hpp"
#include "native/processor.hpp"
#include "native/reuse_registers.hpp"

// Debian's libasmjit.a is built for executables: its own versions of these three cannot be linked into a
// shared library, because of how they refer to stderr. The rest of it can.
const char* asmjit::DebugUtils::errorAsString(Error /*error*/) noexcept { return "failed"; }
void asmjit::DebugUtils::debugOutput(const char* text) noexcept { std::fputs(text, stderr); }
void asmjit::DebugUtils::assertionFailed(const char* file, int line, const char* condition) noexcept {
  std::fprintf(stderr, "asmjit: %s:%d: %s does not hold\n", file, line, condition);
  std::abort();
}

namespace stanc::native {

std::unique_ptr<Assembler> Assembler::for_host() { return VectorAssembler::for_host(kMostLanes); }

std::unique_ptr<VectorAssembler> VectorAssembler::for_host(int most_lanes) {
  const int lanes = static_cast<int>(std::bit_floor<unsigned>(std::clamp(most_lanes, 0, processor_lanes())));
  if (lanes == 0) return nullptr;
#ifdef __x86_64__
  return make_x86_assembler(lanes);
#else
  return make_aarch64_assembler(lanes);
#endif
}

void AsmjitAssembler::FirstError::handleError(asmjit::Error error, const char* message,
                                              asmjit::BaseEmitter* /*origin*/) {
  if (code != asmjit::kErrorOk) return;
  code = error;
  text = message;
}

void AsmjitAssembler::attach(asmjit::BaseCompiler& compiler) {
  compiler_ = &compiler;
  code_.init(asmjit::Environment::host());
  code_.setErrorHandler(&error_);
  code_.attach(compiler_);
}

std::uint32_t AsmjitAssembler::new_register(asmjit::TypeId type) {
  asmjit::BaseReg fresh;
  // Without a name asmjit would format one, which is slow.
  if (compiler_->_newReg(&fresh, type, "r") != asmjit::kErrorOk) throw std::bad_alloc();
  return fresh.id();
}

asmjit::BaseReg AsmjitAssembler::any_register(std::uint32_t id) const {
  return {compiler_->virtRegById(id)->signature(), id};
}

int AsmjitAssembler::lanes_of(Float x) const {
  return static_cast<int>(compiler_->virtRegById(x.id)->virtSize() / sizeof(double));
}

Word AsmjitAssembler::in_register(WordOrConstant value) {
  const auto* constant = std::get_if<std::int64_t>(&value);
  return constant != nullptr ? word(*constant) : std::get<Word>(value);
}

Label AsmjitAssembler::begin_function(std::span<Word> arguments) {
  asmjit::FuncSignatureBuilder signature;
  signature.setRet(asmjit::TypeId::kInt64);
  for (std::size_t k = 0; k < arguments.size(); ++k) signature.addArg(asmjit::TypeId::kInt64);
  first_register_of_function_ = compiler_->virtRegs().size();
  compiler_->align(asmjit::AlignMode::kCode, 16);
  asmjit::FuncNode* function = compiler_->addFunc(signature);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    arguments[k] = new_word();
    function->setArg(k, any_register(arguments[k].id));
  }
  return {function->labelId()};
}

void AsmjitAssembler::return_word(Word result) { compiler_->addRet(any_register(result.id), {}); }

void AsmjitAssembler::end_function() {
  reuse_registers(*compiler_, first_register_of_function_);
  compiler_->endFunc();
}

std::shared_ptr<const Code> AsmjitAssembler::finish() {
  const asmjit::Error last = error_.code == asmjit::kErrorOk ? compiler_->finalize() : error_.code;
  if (last == asmjit::kErrorOk) return make_executable(code_);
  // AArch64's conditional jumps reach one megabyte, and its loads from the stack 32 kilobytes.
  if (last == asmjit::kErrorInvalidDisplacement) return nullptr;
  throw std::logic_error(fmt::format("asmjit error {}: {}", last, error_.text));
}

Label AsmjitAssembler::new_label() { return {compiler_->newLabel().id()}; }

void AsmjitAssembler::place(Label label) { compiler_->bind(asmjit::Label(label.id)); }

asmjit::InvokeNode* AsmjitAssembler::call(const void* function, asmjit::TypeId result,
                                          std::span<const Word> words, std::span<const Float> floats) {
  asmjit::FuncSignatureBuilder signature;
  signature.setRet(result);
  for (std::size_t k = 0; k < words.size(); ++k) signature.addArg(asmjit::TypeId::kInt64);
  for (std::size_t k = 0; k < floats.size(); ++k) signature.addArg(asmjit::TypeId::kFloat64);
  asmjit::InvokeNode* node = invoke(function, signature);
  std::size_t position = 0;
  for (const Word argument : words) node->setArg(position++, any_register(argument.id));
  for (const Float argument : floats) node->setArg(position++, any_register(argument.id));
  return node;
}

Word AsmjitAssembler::call_for_word(const void* function, std::span<const Word> words) {
  const Word result = new_word();
  call(function, asmjit::TypeId::kInt64, words, {})->setRet(0, any_register(result.id));
  return result;
}

Float AsmjitAssembler::call_for_float(const void* function, std::span<const Word> words,
                                      std::span<const Float> floats) {
  const Float result = new_float(1);
  call(function, asmjit::TypeId::kFloat64, words, floats)->setRet(0, any_register(result.id));
  return result;
}

}  // namespace stanc::native
