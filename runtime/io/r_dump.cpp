// The assignments that R's dump() and rstan's stan_rdump() write.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <vector>

#include <fmt/format.h>

#include "graph/errors.hpp"
#include "io/data_formats.hpp"
#include "io/file.hpp"
#include "io/numbers.hpp"

namespace stanc {
namespace {

constexpr int kMaxNesting = 100;

/// A few bytes of a range or of integer(n) can ask for any number of elements, so a file has one allowance.
double generated_allowance(std::size_t bytes) {
  return std::min<double>(1e7 + 10 * static_cast<double>(bytes), Shape::kMaxCount);
}

struct RValue {
  /// With the first index fastest.
  std::vector<Real> numbers;
  /// Without them the value is a vector, or a scalar if it has one element.
  std::optional<std::vector<Real>> dims = {};
  /// What makes the value unusable, and at which element if it is the fault of one.
  std::string problem = {};
  std::optional<std::size_t> problem_at = {};
  /// The first element that is NA.
  std::optional<std::size_t> gap_at = {};
};

RValue unusable(std::string problem) { return {.numbers = {}, .problem = std::move(problem)}; }
RValue unusable_element(std::string problem) {
  return {.numbers = {0.0}, .problem = std::move(problem), .problem_at = 0};
}

bool is_size(double x) { return x >= 0 && x <= Shape::kMaxCount && x == std::trunc(x); }

bool in_word(unsigned char c) { return std::isalnum(c) || c == '.' || c == '_' || c >= 0x80; }

/// Throws EvaluationError if the value is unusable.
Value to_value(RValue value) {
  if (value.problem_at) {
    throw EvaluationError(fmt::format("element {} is {}", *value.problem_at + 1, value.problem));
  }
  if (!value.problem.empty()) throw EvaluationError(value.problem);
  const int length = static_cast<int>(value.numbers.size());
  if (!value.dims) return {Kind::Real, length == 1 ? Shape{} : Shape{length}, std::move(value.numbers)};
  Shape shape;
  for (const Real dim : *value.dims) {
    if (!is_size(dim.constant())) throw EvaluationError(fmt::format("a dimension is {}", dim.constant()));
    shape.push_back(static_cast<int>(dim.constant()));
  }
  if (shape.count() != value.numbers.size()) {
    throw EvaluationError(
        fmt::format("its dimensions are {}, but it has {} elements", fmt::join(shape, " x "), length));
  }
  std::vector<Real> numbers(value.numbers.size());
  auto next = value.numbers.begin();
  for (const std::size_t position : first_index_fastest(shape)) numbers[position] = *next++;
  return {Kind::Real, shape, std::move(numbers)};
}

class Parser {
 public:
  Parser(std::string_view text, const std::string& source) : text_(text), rest_(text), source_(source) {}

  void read_assignments(DataSet& data) {
    skip_space();
    while (!rest_.empty()) {
      const std::string name(at_quote() ? quoted() : word());
      if (name.empty()) fail("a variable's name");
      if (!accept("<-") && !accept("=")) fail("'<-'");
      DataEntry entry{{}, source_, {}, {}};
      try {
        RValue value = expression(0);
        const std::optional<std::size_t> gap = value.gap_at;
        entry = {to_value(std::move(value)),
                 source_,
                 gap ? fmt::format("element {} is NA", *gap + 1) : "",
                 {},
                 gap.has_value()};
      } catch (const EvaluationError& error) {
        entry.problem = error.what();
      }
      data.add(name, std::move(entry));
      accept(";");
    }
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    const auto line = 1 + std::count(text_.begin(), text_.end() - rest_.size(), '\n');
    throw FileError(
        fmt::format("{}:{}: expected {} in this R dump, but found {}", source_, line, expected,
                    rest_.empty() ? "the end of the file" : excerpt(rest_.substr(0, rest_.find('\n')))));
  }

  void skip_space() {
    while (!rest_.empty()) {
      if (rest_[0] == '#') {
        rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
      } else if (std::isspace(static_cast<unsigned char>(rest_[0]))) {
        rest_.remove_prefix(1);
      } else {
        return;
      }
    }
  }

  std::string_view take(std::size_t length) {
    const std::string_view token = rest_.substr(0, length);
    rest_.remove_prefix(length);
    skip_space();
    return token;
  }

  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    take(token.size());
    return true;
  }

  /// A name or an unsigned number.
  std::string_view word() {
    const bool numeric =
        !rest_.empty() && (std::isdigit(static_cast<unsigned char>(rest_[0])) || rest_[0] == '.');
    const auto is_exponent_sign = [&](std::size_t at) {
      return numeric && (rest_[at] == '-' || rest_[at] == '+') &&
             std::string_view("eEpP").find(rest_[at - 1]) != std::string_view::npos;
    };
    std::size_t length = 0;
    while (length < rest_.size() && (in_word(rest_[length]) || is_exponent_sign(length))) ++length;
    return take(length);
  }

  bool at_quote() const {
    return rest_.starts_with('"') || rest_.starts_with('\'') || rest_.starts_with('`');
  }

  std::string_view quoted() {
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) fail("a closing quote");
    return take(end + 1).substr(1, end - 1);
  }

  static std::optional<double> literal(std::string_view word) {
    if (word == "TRUE" || word == "T") return 1;
    if (word == "FALSE" || word == "F") return 0;
    if (word.ends_with('L')) word.remove_suffix(1);
    if (!word.starts_with("0x")) return parse_number(word);
    double value = 0;
    const char* end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data() + 2, end, value, std::chars_format::hex);
    return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
  }

  std::optional<double> signed_number() {
    const std::string_view start = rest_;
    const double sign = accept("-") ? -1 : (accept("+"), 1);
    if (const auto value = literal(word())) return sign * *value;
    rest_ = start;
    return std::nullopt;
  }

  RValue expression(int depth) {
    if (depth > kMaxNesting) fail(fmt::format("at most {} nested calls", kMaxNesting));
    if (at_quote()) return unusable_element(fmt::format("the text {}, not a number", excerpt(quoted())));
    if (const auto number = signed_number()) return accept(":") ? range(*number) : RValue{{*number}};
    const std::string_view name = word();
    if (name.empty()) fail("a value");
    if (accept("(")) return call(name, depth);
    if (name == "NULL") return {};
    if (name == "NA" || name.starts_with("NA_")) return {.numbers = {NAN}, .gap_at = 0};
    return unusable_element(excerpt(name) + ", not a number");
  }

  RValue range(double first) {
    const auto last = signed_number();
    if (!last) fail("a number after ':'");
    const double length = std::floor(std::abs(*last - first)) + 1;
    if (!reserve_generated(length)) return too_long("its range");
    RValue value;
    value.numbers.reserve(static_cast<std::size_t>(length));
    for (int k = 0; k < length; ++k) value.numbers.emplace_back(*last < first ? first - k : first + k);
    return value;
  }

  RValue zeros(const RValue& argument) {
    const double length = argument.numbers.empty() ? 0 : argument.numbers[0].constant();
    if (!argument.problem.empty() || argument.numbers.size() > 1 || !is_size(length))
      return unusable("its length is not valid");
    if (!reserve_generated(length)) return too_long("its vector of zeros");
    return {std::vector<Real>(static_cast<std::size_t>(length))};
  }

  bool reserve_generated(double count) {
    if (!is_size(count) || generated_ + count > generated_allowance(text_.size())) return false;
    generated_ += count;
    return true;
  }

  RValue too_long(std::string_view what) const {
    return unusable(
        fmt::format("{} is too long: in a file of this size, the limit is {:.0f} numbers that are not "
                    "written out. Make them in the transformed data block",
                    what, generated_allowance(text_.size())));
  }

  /// The name before '=' in an argument, if there is one.
  std::string_view argument_name() {
    const std::string_view start = rest_;
    const std::string_view name = at_quote() ? quoted() : word();
    if (accept("=")) return name;
    rest_ = start;
    return {};
  }

  RValue call(std::string_view function, int depth) {
    RValue result;
    RValue dims;
    int subjects = 0;
    for (bool first = true; !accept(")"); first = false) {
      if (!first && !accept(",")) fail("',' or ')'");
      const std::string_view name = argument_name();
      RValue argument = expression(depth + 1);
      if (function == "c") {
        append(result, std::move(argument));
      } else if (name == ".Dim" || name == "dim") {
        dims = std::move(argument);
      } else if (name.empty() || name == ".Data" || name == "length") {
        result = std::move(argument);
        ++subjects;
      }
    }
    if (function == "c") return result;
    if (function == "structure" && subjects == 1) {
      if (!dims.problem.empty()) return unusable("its dimensions are not numbers");
      if (!dims.numbers.empty()) result.dims = std::move(dims.numbers);
      return result;
    }
    const bool makes_zeros =
        function == "integer" || function == "double" || function == "numeric" || function == "logical";
    if (makes_zeros && subjects <= 1) return zeros(result);
    return unusable(
        fmt::format("it is made by {}, but only numbers, vectors and arrays as dump() writes them "
                    "can be read",
                    excerpt(function)));
  }

  static void append(RValue& whole, RValue part) {
    if (whole.problem.empty() && !part.problem.empty()) {
      whole.problem = part.problem;
      if (part.problem_at) whole.problem_at = whole.numbers.size() + *part.problem_at;
    }
    if (!whole.gap_at && part.gap_at) whole.gap_at = whole.numbers.size() + *part.gap_at;
    if (whole.numbers.empty()) {
      whole.numbers = std::move(part.numbers);
    } else {
      whole.numbers.insert(whole.numbers.end(), part.numbers.begin(), part.numbers.end());
    }
  }

  std::string_view text_;
  std::string_view rest_;
  const std::string& source_;
  double generated_ = 0;
};

}  // namespace

void read_r_dump(std::string_view text, const std::string& source, DataSet& data) {
  Parser(text, source).read_assignments(data);
}

}  // namespace stanc
