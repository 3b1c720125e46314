// The text of print statements and of run-time failures.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "eval/frame.hpp"
#include "graph/value.hpp"

namespace stanc::eval {

using MessagePart = std::variant<std::string_view, Value>;

/// As Stan prints them, with "?" for a node.
std::string to_text(std::span<const MessagePart> parts);
/// Prints a line, now or whenever the recording is run. The texts must outlive it.
void print(std::vector<MessagePart> parts);
/// Stops the run with an EvaluationError wherever `condition` holds.
void fail_if(Real condition, std::string message);

/// With only the first few elements.
std::string abridged_text(const Value& value);
/// "7", "2 x 3", or a tuple's "(1, 2 x 3)".
std::string sizes_text(const Value& value);
/// The first line of a piece of source, cut short if it is long.
std::string excerpt(const checked::Program& program, Span span);
/// "file:line:column: problem", then the statement, and the constants that it reads if `frame` is not null.
std::string describe_failure(const checked::Program& program, const checked::Statement& statement,
                             std::string_view problem, const Frame* frame);

}  // namespace stanc::eval
