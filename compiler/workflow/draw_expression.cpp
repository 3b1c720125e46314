#include "workflow/draw_expression.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <stdexcept>
#include <unordered_map>

#include <fmt/format.h>

#include "eval/bound_program.hpp"
#include "eval/sizes.hpp"
#include "graph/errors.hpp"
#include "parallel/threads.hpp"
#include "types/front_end.hpp"
#include "workflow/column_variables.hpp"

namespace stanc {
namespace {

using checked::Origin;

constexpr std::size_t kAbsent = SIZE_MAX;

/// What follows each place where the name stands as a word.
std::vector<std::string_view> mentions_of(std::string_view name, std::string_view text) {
  const auto is_letter = [&](std::size_t k) {
    return k < text.size() && (std::isalnum(static_cast<unsigned char>(text[k])) != 0 || text[k] == '_');
  };
  std::vector<std::string_view> mentions;
  for (std::size_t at = text.find(name); at != text.npos; at = text.find(name, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + name.size())) mentions.push_back(text.substr(at + name.size()));
  }
  return mentions;
}

/// Gives `sizes` the kinds of the declared type. False if its dimensions are others.
bool take_type(DataType& sizes, const Type& type, int outer_rank = 0) {
  if (sizes.shape.rank() != outer_rank + type.array_rank + rank_of(type.kind) ||
      sizes.fields.size() != type.fields.size() || is_complex(sizes.kind) != is_complex(type.kind))
    return false;
  sizes.kind = type.kind;
  for (std::size_t k = 0; k < type.fields.size(); ++k) {
    if (!take_type(sizes.fields[k], type.fields[k], sizes.shape.rank())) return false;
  }
  return true;
}

Type guess_type(const DataType& sizes, int outer_rank = 0) {
  constexpr std::array kReal = {Kind::Real, Kind::Vector, Kind::Matrix};
  constexpr std::array kComplex = {Kind::Complex, Kind::ComplexVector, Kind::ComplexMatrix};
  const int rank = sizes.shape.rank() - outer_rank;
  Type type{sizes.kind};
  if (sizes.kind != Kind::Tuple) type.kind = (is_complex(sizes.kind) ? kComplex : kReal)[std::min(rank, 2)];
  type.array_rank = rank - rank_of(type.kind);
  for (const DataType& field : sizes.fields) type.fields.push_back(guess_type(field, sizes.shape.rank()));
  return type;
}

/// As a declaration spells it. The checker does not look at sizes.
std::string sized(const Type& type) {
  const auto ones = [](int rank) { return fmt::format("[{}]", fmt::join(std::vector(rank, 1), ",")); };
  const std::string array = type.array_rank > 0 ? "array" + ones(type.array_rank) + ' ' : "";
  if (type.kind != Kind::Tuple)
    return array + to_string(Type{type.kind}) + (rank_of(type.kind) > 0 ? ones(rank_of(type.kind)) : "");
  std::vector<std::string> fields;
  for (const Type& field : type.fields) fields.push_back(sized(field));
  return fmt::format("{}tuple({}{})", array, fmt::join(fields, ", "), fields.size() == 1 ? "," : "");
}

bool has_missing_int(const Value& value) {
  const auto is_missing = [](Real x) { return !std::isfinite(x.constant()); };
  return (value.kind() == Kind::Int && std::ranges::any_of(value.reals(), is_missing)) ||
         std::ranges::any_of(value.fields(), has_missing_int);
}

class DrawExpression {
 public:
  DrawExpression(const std::string& text, std::span<const std::string> columns, const ExpressionScope& scope)
      : text_(text), scope_(scope) {
    for (const ColumnVariable& variable : variables_in(columns)) {
      if (!mentions_of(variable.name, text).empty()) add_drawn(variable, columns);
    }
    if (scope.program != nullptr) add_data();
    check();
    // One column is needed to count the draws.
    if (columns_.empty()) columns_.push_back(0);
  }

  const std::vector<std::size_t>& columns() const { return columns_; }

  /// Appends the values at each row, and returns their sizes.
  DataType evaluate(Doubles rows, std::size_t chain, std::optional<DataType> sizes,
                    std::vector<double>& out) const {
    Rng rng(0, chain);
    const ImmediateScope immediate({&rng, nullptr});
    eval::Frame frame(*program_, nullptr);
    eval::Interpreter interpreter(*program_, frame);
    for (std::size_t row = 0; row < rows.size() / columns_.size(); ++row) {
      try {
        for (checked::Slot slot = 0; slot < inputs_.size(); ++slot)
          frame.declare(slot, value_of(inputs_[slot], rows.subspan(row * columns_.size())));
        const Value result = interpreter.evaluate(*expression_);
        if (!sizes) sizes = eval::sizes_of(result);
        if (!eval::has_sizes(result, *sizes)) throw EvaluationError("its size differs from the first draw's");
        std::vector<Real> reals;
        eval::append_columns(result, reals);
        std::ranges::copy(as_doubles(reals), std::back_inserter(out));
      } catch (const EvaluationError& error) {
        throw EvaluationError(
            fmt::format("'{}' fails at draw {} of chain {}: {}", text_, row + 1, chain + 1, error.what()));
      }
    }
    return sizes.value();
  }

 private:
  struct Input {
    std::string name;
    Type type;
    /// Of data.
    std::optional<Value> constant = {};
    DataType sizes = {};
    /// For each element in the order of columns, its position in a row that is read, or kAbsent.
    std::vector<std::size_t> positions = {};
  };

  const checked::Variable* declared(std::string_view name) const {
    if (scope_.program == nullptr) return nullptr;
    for (const checked::Variable& variable : scope_.program->globals) {
      const bool is_written = variable.origin >= Origin::Parameters && variable.origin != Origin::Model &&
                              variable.origin <= Origin::GeneratedQuantities;
      if (is_written && variable.name == name) return &variable;
    }
    return nullptr;
  }

  void add_drawn(const ColumnVariable& variable, std::span<const std::string> columns) {
    Input input{variable.name, {}, {}, sizes_from_names(variable, columns)};
    const checked::Variable* const declaration = declared(variable.name);
    input.type = declaration != nullptr ? declaration->type : guess_type(input.sizes);
    if (!take_type(input.sizes, input.type)) {
      throw std::invalid_argument(
          fmt::format("the columns of {} do not make a whole {}", variable.name, to_string(input.type)));
    }
    std::unordered_map<std::string_view, std::size_t> positions;
    for (const std::size_t column : variable.columns) {
      positions.emplace(columns[column], columns_.size());
      columns_.push_back(column);
    }
    std::vector<std::string> names;
    eval::append_column_names(variable.name, input.sizes, names);
    for (const std::string& name : names)
      input.positions.push_back(positions.contains(name) ? positions[name] : kAbsent);
    const bool is_whole = names.size() == positions.size() &&
                          (scope_.saved.empty() || std::ranges::count(scope_.saved, variable.name) > 0);
    if (!is_whole) require_saved_elements(variable, columns);
    inputs_.push_back(std::move(input));
  }

  /// The size of a variable that was saved in part is unknown, so that its sum, say, would be wrong.
  void require_saved_elements(const ColumnVariable& variable, std::span<const std::string> columns) const {
    for (const std::string_view rest : mentions_of(variable.name, text_)) {
      std::string element = variable.name + std::string(rest.substr(0, rest.find(']') + 1));
      std::erase(element, ' ');
      const auto is_named = [&](std::size_t column) { return display_name(columns[column]) == element; };
      if (std::ranges::any_of(variable.columns, is_named)) continue;
      throw std::invalid_argument(
          fmt::format("only some elements of {} were saved, so an expression must name each, such as {}",
                      variable.name, display_name(columns[variable.columns.front()])));
    }
  }

  void add_data() {
    std::optional<eval::Frame> data;
    for (checked::Slot slot = 0; slot < scope_.program->globals.size(); ++slot) {
      const checked::Variable& variable = scope_.program->globals[slot];
      if (variable.origin != Origin::Data || mentions_of(variable.name, text_).empty()) continue;
      const ImmediateScope immediate({});
      if (!data) eval::read_data(*scope_.program, scope_.data(), data.emplace(*scope_.program, nullptr));
      inputs_.push_back({variable.name, variable.type, (*data)[slot]});
    }
  }

  /// print() takes any type. As an included file, the expression has positions of its own in messages.
  void check() {
    std::string program = "data {";
    for (const Input& input : inputs_) program += fmt::format(" {} {};", sized(input.type), input.name);
    program += " } transformed data { print((\n#include expression\n)); }";
    const NamedText included{"expression", text_};
    const FrontEndResult checked = check_text(program, "", {.included = {&included, 1}});
    if (!checked.program) refuse(checked);
    program_ = checked.program;
    const auto& statements = program_->block(Origin::TransformedData);
    const auto& parts = std::get<checked::Message>(statements.front().node).parts;
    if (statements.size() > 1 || parts.size() > 1 || program_->globals.size() != inputs_.size())
      throw std::invalid_argument(fmt::format("'{}' is not one expression", text_));
    expression_ = &std::get<checked::Expression>(parts.front());
  }

  [[noreturn]] void refuse(const FrontEndResult& checked) const {
    const Diagnostic& first = *std::ranges::find(checked.diagnostics, Severity::Error, &Diagnostic::severity);
    const std::optional<Location> place = checked.sources->locate(first.span.begin);
    if (!place || place->file->name.empty())
      throw std::invalid_argument(fmt::format("'{}' is not a whole expression: {}", text_, first.message));
    std::string message = render(first, *checked.sources);
    message.pop_back();
    throw std::invalid_argument(fmt::format("cannot compute '{}' from the fit's draws:\n{}", text_, message));
  }

  static Value value_of(const Input& input, Doubles row) {
    if (input.constant) return *input.constant;
    std::vector<double> elements;
    for (const std::size_t position : input.positions)
      elements.push_back(position == kAbsent ? 0 : row[position]);
    Doubles rest = elements;
    Value value = eval::from_columns(input.sizes, rest);
    if (has_missing_int(value)) throw EvaluationError(input.name + " has no value there");
    return value;
  }

  const std::string& text_;
  const ExpressionScope& scope_;
  std::vector<Input> inputs_;
  std::vector<std::size_t> columns_;
  std::shared_ptr<const checked::Program> program_;
  const checked::Expression* expression_ = nullptr;
};

std::vector<std::string> names_of(const std::string& text, const DataType& sizes) {
  std::vector<std::string> names;
  eval::append_column_names("", sizes, names);
  for (std::string& name : names) {
    const bool stands_alone = name.empty() && display_name(text) == text;
    name = stands_alone ? text : fmt::format("({}){}", text, display_name(name));
  }
  return names;
}

}  // namespace

Draws evaluate_at_draws(const std::string& text, FitFiles& files, const ExpressionScope& scope, int threads) {
  const DrawExpression expression(text, files.columns(), scope);
  Draws draws = files.read(expression.columns());
  std::vector<double> first;
  const DataType sizes =
      expression.evaluate(Doubles(draws.chains.front().values).first(draws.columns.size()), 0, {}, first);
  if (first.empty()) throw EvaluationError(fmt::format("'{}' has no elements", text));
  for_each_on_threads(threads, draws.chains.size(), [&](std::size_t chain) {
    const std::vector<double> rows = std::exchange(draws.chains[chain].values, {});
    expression.evaluate(rows, chain, sizes, draws.chains[chain].values);
  });
  draws.columns = names_of(text, sizes);
  return draws;
}

}  // namespace stanc
