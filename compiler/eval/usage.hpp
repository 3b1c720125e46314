// What a piece of a program can touch, judged from its text alone.
#pragma once

#include <span>
#include <vector>

#include "types/checked_program.hpp"

namespace stanc::eval {

struct Access {
  checked::Slot slot;
  /// If not null, a single first index confines the access.
  const checked::Expression* row;
  bool writes;
  /// The variable with any indices, where it is read.
  const checked::Expression* read = nullptr;
};

struct Usage {
  /// In the order of the text, and without the variables that the piece declares.
  std::vector<Access> accesses;
  std::vector<checked::Slot> declared;
  checked::SideEffects effects;
  bool calls_user_function = false;
  /// Whether it has a statement that leaves the piece in this way.
  bool continues = false;
  bool breaks = false;
  bool returns = false;
};

Usage usage_of(const checked::Program& program, std::span<const checked::Statement> statements);
Usage usage_of(const checked::Program& program, const checked::Expression& expression);

}  // namespace stanc::eval
