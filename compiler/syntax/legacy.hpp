// Programs from before Stan 2.33. The grammar reads their old spellings into the same tree as today's, and
// notes that it did; translate() replaces what they call, so that no later pass knows of either.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "syntax/ast.hpp"
#include "syntax/diagnostic.hpp"

namespace stanc::syntax {

enum class OldForm : std::uint8_t {
  ArraySyntax,
  Arrow,
  HashComment,
  PrintWithoutSemicolon,
  LogDensityAccess,
  LogSuffix,
  CdfWithComma,
  RemovedFunction,
};

/// The old forms that a program uses, and where each first appears.
class OldForms {
 public:
  void note(OldForm form, Span span);
  bool any() const;
  /// The one note that the user sees. Needs any().
  Diagnostic summary() const;

 private:
  std::array<Span, static_cast<std::size_t>(OldForm::RemovedFunction) + 1> first_use_{};
};

/// Whether today's keyword `word` could name a variable or function before Stan 2.33.
bool was_once_a_name(std::string_view word);

/// Rewrites removed functions and statements as today's. A program that is valid today is never changed.
void translate(ast::Program& program, OldForms& found);

}  // namespace stanc::syntax
