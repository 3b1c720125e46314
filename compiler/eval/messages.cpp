#include "eval/messages.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

#include <fmt/format.h>

#include "eval/culprits.hpp"
#include "eval/usage.hpp"
#include "graph/block.hpp"
#include "graph/checks.hpp"
#include "graph/recording.hpp"

namespace stanc::eval {
namespace {

constexpr int kElementsInFailure = 4;

std::string number_text(Real number, Kind kind) {
  if (!number.is_constant() && is_recording()) return "?";
  number = decide(number);
  if (std::isnan(number.constant())) return "nan";
  return kind == Kind::Int ? fmt::format("{:.0f}", number.constant() + 0.0)
                           : fmt::format("{:g}", number.constant());
}

/// Shows at most `limit` elements along each dimension.
std::string value_text(const Value& value, int limit) {
  if (value.is_scalar()) return number_text(value.scalar(), value.kind());
  std::vector<std::string> parts;
  if (value.shape().rank() > 0) {
    for (int k = 0; k < std::min(value.size(), limit); ++k) parts.push_back(value_text(value[k], limit));
    if (value.size() > limit) parts.emplace_back("...");
    return fmt::format("[{}]", fmt::join(parts, ","));
  }
  for (const Real part : value.reals()) parts.push_back(number_text(part, Kind::Real));
  for (const Value& field : value.fields()) parts.push_back(value_text(field, limit));
  return fmt::format("({})", fmt::join(parts, ","));
}

class PrintBlock : public CopyableBlock<PrintBlock> {
 public:
  explicit PrintBlock(std::vector<MessagePart> parts) : parts_(std::move(parts)) {}

  std::string name() const override { return "print"; }
  bool has_effects() const override { return true; }
  bool differentiable() const override { return false; }

  void forward(Doubles inputs, MutableDoubles, Effects& effects) override {
    if (effects.printed == nullptr) return;
    const std::vector<Real> reals(inputs.begin(), inputs.end());
    Reals rest = reals;
    for (MessagePart& part : parts_) {
      if (auto* value = std::get_if<Value>(&part)) *value = value->refilled(rest);
    }
    *effects.printed += to_text(parts_) + '\n';
  }

 private:
  std::vector<MessagePart> parts_;
};

class FailureBlock : public CopyableBlock<FailureBlock> {
 public:
  explicit FailureBlock(std::string message) : message_(std::move(message)) {}

  std::string name() const override { return "error check"; }
  bool has_effects() const override { return true; }
  bool differentiable() const override { return false; }

  void forward(Doubles inputs, MutableDoubles, Effects&) override {
    if (inputs[0] != 0) throw EvaluationError(message_);
  }

 private:
  std::string message_;
};

/// "n = 3, mu = [0.5,1]"
std::string constants_read(const checked::Program& program, const checked::Statement& statement,
                           const Frame& frame) {
  std::vector<std::string> shown;
  for (const Access& access : usage_of(program, {&statement, 1}).accesses) {
    const checked::Variable& variable = frame.variable(access.slot);
    const Value& value = frame[access.slot];
    if (access.writes || variable.origin == checked::Origin::Temporary) continue;
    if (value.shape().rank() > 1 || !value.is_constant()) continue;
    std::string text = fmt::format("{} = {}", variable.name, abridged_text(value));
    if (std::ranges::find(shown, text) == shown.end()) shown.push_back(std::move(text));
  }
  return fmt::format("{}", fmt::join(shown, ", "));
}

/// Whether it has a whole number of ten digits or more, as an unassigned int and most results of one are.
bool mentions_huge_int(std::string_view problem) {
  std::size_t digits = 0;
  bool is_fraction = false;
  for (const char c : problem) {
    const bool is_digit = c >= '0' && c <= '9';
    digits = is_digit ? digits + 1 : 0;
    if (!is_digit) is_fraction = c == '.';
    if (digits >= 10 && !is_fraction) return true;
  }
  return false;
}

/// An unassigned int takes the place of a problem that is plainly its doing, and is added to any other.
std::string with_unassigned_int(const checked::Program& program, const checked::Statement& statement,
                                std::string_view problem, const Frame& frame) {
  const bool is_plain =
      mentions_huge_int(problem) && !std::holds_alternative<checked::Message>(statement.node);
  std::optional<std::string> name = find_unassigned_int(program, statement, frame);
  if (!name && is_plain) name = find_unassigned_declared(statement, frame);
  if (!name) return std::string(problem);
  return is_plain ? fmt::format("{} is needed here, but was never assigned", *name)
                  : fmt::format("{} ({} was never assigned)", problem, *name);
}

}  // namespace

std::string abridged_text(const Value& value) { return value_text(value, kElementsInFailure); }

std::string to_text(std::span<const MessagePart> parts) {
  std::string text;
  for (const MessagePart& part : parts) {
    if (const auto* value = std::get_if<Value>(&part)) {
      text += value_text(*value, INT_MAX);
    } else {
      text += std::get<std::string_view>(part);
    }
  }
  return text;
}

void print(std::vector<MessagePart> parts) {
  std::vector<Real> inputs;
  for (MessagePart& part : parts) {
    if (auto* value = std::get_if<Value>(&part)) {
      value->unshare();
      value->flatten_into(inputs);
    }
  }
  call(std::make_unique<PrintBlock>(std::move(parts)), inputs, 0);
}

void fail_if(Real condition, std::string message) {
  call(std::make_unique<FailureBlock>(std::move(message)), {&condition, 1}, 0);
}

std::string sizes_text(const Value& value) {
  if (value.kind() != Kind::Tuple) {
    return value.shape().rank() == 0 ? "1" : fmt::format("{}", fmt::join(value.shape(), " x "));
  }
  std::vector<std::string> fields;
  for (const Value& field : value.fields()) fields.push_back(sizes_text(field));
  return fmt::format("({})", fmt::join(fields, ", "));
}

std::string excerpt(const checked::Program& program, Span span) {
  const std::string_view text = program.sources->text(span);
  const std::string shown = fmt::format("{:.100}", text.substr(0, text.find_first_of("\r\n")));
  return shown.size() < text.size() ? shown + " ..." : shown;
}

std::string describe_failure(const checked::Program& program, const checked::Statement& statement,
                             std::string_view problem, const Frame* frame) {
  std::string text = fmt::format(
      "{}: {}\n  in: {}", program.sources->describe(statement.span),
      frame != nullptr ? with_unassigned_int(program, statement, problem, *frame) : std::string(problem),
      excerpt(program, statement.span));
  if (frame != nullptr && !holds_statements(statement)) {
    const std::string constants = constants_read(program, statement, *frame);
    if (!constants.empty()) text += "\n  where " + constants;
  }
  return text;
}

}  // namespace stanc::eval
