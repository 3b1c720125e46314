#include "registry/type.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace stanc {
namespace {

constexpr std::array<std::string_view, 10> kKindNames = {"int",
                                                         "real",
                                                         "complex",
                                                         "vector",
                                                         "row_vector",
                                                         "matrix",
                                                         "complex_vector",
                                                         "complex_row_vector",
                                                         "complex_matrix",
                                                         "tuple"};

bool consume(std::string_view& text, std::string_view token) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

Type consume_type(std::string_view& text) {
  Type type;
  if (consume(text, "array[")) {
    for (type.array_rank = 1; consume(text, ",");) ++type.array_rank;
    consume(text, "]");
  }
  consume(text, "");
  const std::string_view word = text.substr(0, text.find_first_of(" ,()"));
  const auto* found = std::ranges::find(kKindNames, word);
  if (found == kKindNames.end()) throw std::invalid_argument("not a type: " + std::string(text));
  text.remove_prefix(word.size());
  type.kind = static_cast<Kind>(found - kKindNames.begin());
  if (type.kind == Kind::Tuple && consume(text, "(")) {
    do {
      type.fields.push_back(consume_type(text));
    } while (consume(text, ","));
    consume(text, ")");
  }
  return type;
}

Type type_within_arrays(const Value& value, int outer_rank) {
  Type type{value.kind(), value.array_rank() - outer_rank};
  for (const Value& field : value.fields())
    type.fields.push_back(type_within_arrays(field, value.array_rank()));
  return type;
}

}  // namespace

std::string to_string(const Type& type) {
  std::string text = type.array_rank > 0 ? "array[" + std::string(type.array_rank - 1, ',') + "] " : "";
  text += kKindNames[static_cast<std::size_t>(type.kind)];
  for (std::size_t k = 0; k < type.fields.size(); ++k)
    text += (k == 0 ? "(" : ", ") + to_string(type.fields[k]);
  return type.kind == Kind::Tuple ? text + ")" : text;
}

Type parse_type(std::string_view text) { return consume_type(text); }

Type type_of(const Value& value) { return type_within_arrays(value, 0); }

Value promote(const Value& value, const Type& to) {
  if (value.kind() == Kind::Tuple) {
    std::vector<Value> fields;
    for (std::size_t k = 0; k < to.fields.size(); ++k)
      fields.push_back(promote(value.fields()[k], to.fields[k]));
    return Value::tuple(std::move(fields), value.shape());
  }
  if (is_complex(to.kind) == is_complex(value.kind())) return value.reshaped(to.kind, value.shape());
  Value result(to.kind, value.shape());
  const std::span<Real> parts = result.mutable_reals();
  for (std::size_t i = 0; i < value.reals().size(); ++i) parts[2 * i] = value.reals()[i];
  return result;
}

}  // namespace stanc
