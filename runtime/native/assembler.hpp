// Machine code for any supported processor, written on unlimited registers. asmjit allocates the real
// registers, follows the calling convention and encodes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>

namespace stanc::native {

/// A register of 64 bits: a signed integer or a pointer.
struct Word {
  std::uint32_t id;
};
/// A register that holds a double.
struct Float {
  std::uint32_t id;
};
struct Label {
  std::uint32_t id;
};
using WordOrConstant = std::variant<Word, std::int64_t>;

/// base + 8 × index + offset
struct Memory {
  Word base;
  std::int32_t offset = 0;
  std::optional<Word> index = {};
};

/// Divide rounds towards zero, and its divisor must be positive. ShiftRight brings in zeros.
enum class WordOp : std::uint8_t { Add, Sub, Mul, Divide, Or, ShiftRight };
/// Larger is a > b ? a : b.
enum class BinaryOp : std::uint8_t { Add, Sub, Mul, Div, Larger };
enum class UnaryOp : std::uint8_t { Neg, Abs, Sqrt, Floor, Trunc };
/// Of doubles, only NotEqual holds where either is NaN. Below compares words as unsigned.
enum class Relation : std::uint8_t { Less, LessEqual, Equal, NotEqual, Below };

/// Executable memory, freed with this object.
class Code {
 public:
  virtual ~Code() = default;
  virtual const void* address_of(Label function) const = 0;
  template <class FunctionPointer>
  FunctionPointer function_at(Label function) const {
    return reinterpret_cast<FunctionPointer>(const_cast<void*>(address_of(function)));
  }
};

/// Every method that returns a register returns a new one, and changes none of its operands.
class Assembler {
 public:
  /// Null where there is no code generator for the processor.
  static std::unique_ptr<Assembler> for_host();
  virtual ~Assembler() = default;

  /// Begins a function of `arguments.size()` words that returns a word, and sets their registers.
  virtual Label begin_function(std::span<Word> arguments) = 0;
  virtual void return_word(Word result) = 0;
  virtual void end_function() = 0;
  /// Null if executable memory cannot be had.
  virtual std::shared_ptr<const Code> finish() = 0;

  virtual Label new_label() = 0;
  virtual void place(Label label) = 0;
  virtual void jump(Label to) = 0;
  /// Jumps if whether the relation holds is `when`.
  virtual void jump_if(Relation relation, Word a, WordOrConstant b, bool when, Label to) = 0;
  virtual void jump_if(Relation relation, Float a, Float b, bool when, Label to) = 0;

  virtual Word word(std::int64_t constant) = 0;
  virtual Float number(double constant) = 0;
  virtual void move(Word to, Word from) = 0;
  virtual void move(Float to, Float from) = 0;

  virtual Word load_word(Memory from) = 0;
  /// 32 bits, extended with zeros.
  virtual Word load_half(Memory from) = 0;
  virtual Float load_float(Memory from) = 0;
  virtual void store(Memory to, Word value) = 0;
  virtual void store_half(Memory to, Word value) = 0;
  virtual void store(Memory to, Float value) = 0;

  virtual Word compute(WordOp op, Word a, WordOrConstant b) = 0;
  virtual Float compute(BinaryOp op, Float a, Float b) = 0;
  virtual Float compute(UnaryOp op, Float x) = 0;
  /// Without a jump.
  virtual Float select(Relation relation, Float a, Float b, Float if_true, Float if_false) = 0;
  /// Rounds towards zero. What NaN and numbers out of range give depends on the processor.
  virtual Word to_word(Float x) = 0;
  virtual Float to_float(Word x) = 0;

  /// Calls a C++ function, which must not throw, with up to six words.
  virtual Word call_for_word(const void* function, std::span<const Word> words) = 0;
  /// The same for one that takes the words and then the doubles.
  virtual Float call_for_float(const void* function, std::span<const Word> words,
                               std::span<const Float> floats) = 0;
};

}  // namespace stanc::native
