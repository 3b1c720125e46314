// What a piece of a program can touch, judged from its text alone.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "types/checked_program.hpp"

namespace stanc::eval {

struct Access {
  checked::Slot slot;
  bool writes;
  /// The variable with any indices, where it is read.
  const checked::Expression* read = nullptr;
};

struct Usage {
  /// In the order of the text, and without the variables that the piece declares.
  std::vector<Access> accesses;
  std::vector<checked::Slot> declared;
  /// The variables that assignments write to, declared ones too, and those that they replace as a whole.
  std::vector<checked::Slot> assigned, replaced;
  checked::SideEffects effects;
  /// Those that it calls or passes on itself.
  std::vector<checked::FunctionIndex> functions;
  /// Whether it passes one to anything but reduce_sum.
  bool calls_solver = false;
  /// Whether it has a statement that leaves the piece in this way.
  bool continues = false;
  bool breaks = false;
  bool returns = false;
};

/// Picks expressions that are to be passed over. May be empty.
using Exempt = std::function<bool(const checked::Expression&)>;

Usage usage_of(const checked::Program& program, std::span<const checked::Statement> statements,
               const Exempt& exempt = {});
Usage usage_of(const checked::Program& program, const checked::Expression& expression,
               const Exempt& exempt = {});
/// Whether it is a branch or a loop.
bool holds_statements(const checked::Statement& statement);
/// Without those of the statements inside it.
std::vector<Access> own_accesses(const checked::Program& program, const checked::Statement& statement);

/// The functions that running the statements can enter, however indirectly.
std::vector<checked::FunctionIndex> reachable_functions(const checked::Program& program,
                                                        std::span<const checked::Statement> statements);
/// Usage::calls_solver, in those functions too.
bool calls_solver(const checked::Program& program, std::span<const checked::Statement> statements);

}  // namespace stanc::eval
