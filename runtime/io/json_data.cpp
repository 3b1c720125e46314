// Stan JSON, read event by event into flat buffers.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>
#include <vector>

#include <fmt/format.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include "graph/errors.hpp"
#include "io/data_formats.hpp"
#include "io/file.hpp"
#include "io/number_buffer.hpp"
#include "io/numbers.hpp"
#include "io/text.hpp"

namespace stanc {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// std::from_chars, but twice as fast for the short decimals that most data are. Their digits and their power
/// of ten are both exact, so the quotient is the nearest double (Clinger 1990).
std::from_chars_result read_decimal(const char* first, const char* end, double& value) {
  constexpr std::ptrdiff_t kLongest = 15;
  static constexpr std::array<double, kLongest> kPowers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                           1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  if (end - first <= kLongest + 1) return std::from_chars(first, end, value);
  const bool is_negative = *first == '-';
  const char* const start = first + int{is_negative};
  const char* next = start;
  std::int64_t digits = 0;
  const auto take_digits = [&] {
    const char* const from = next;
    for (; is_digit(*next) && next - start < kLongest; ++next) digits = 10 * digits + (*next - '0');
    return next - from;
  };
  const std::ptrdiff_t whole = take_digits();
  std::ptrdiff_t places = 0;
  if (*next == '.' && whole < kLongest) {
    ++next;
    places = take_digits();
  }
  if (whole == 0 || next - start == kLongest || *next == 'e' || *next == 'E')
    return std::from_chars(first, end, value);
  value = static_cast<double>(digits) / kPowers[places] * (1 - 2 * int{is_negative});
  return {next, std::errc()};
}

/// A RapidJSON stream over text or a file, which can tell its line. It is of the in-place kind, for which the
/// reader does not copy numbers; the strings that the reader would write back go to a buffer of their own.
class Input {
 public:
  using Ch = char;

  explicit Input(std::string_view text) { start(without_byte_order_mark(text)); }
  explicit Input(File& file) : file_(&file), buffer_(kLongestToken + kBlock) {
    start(without_byte_order_mark(read_block()));
  }

  char Peek() const { return at_end() ? '\0' : *next_; }
  char Take() {
    if (at_end()) return '\0';
    const char taken = *next_++;
    if (at_end() && file_) [[unlikely]]
      refill();
    return taken;
  }
  std::size_t Tell() const { return bytes_before_ + (next_ - begin_); }

  char* PutBegin() {
    string_length_ = 0;
    return string_.data();
  }
  /// Longer strings are cut short; they are neither names nor numbers.
  void Put(char c) {
    if (string_length_ < string_.size()) string_[string_length_++] = c;
  }
  std::size_t PutEnd(char*) const { return string_length_; }

  /// Takes the plain numbers that follow in this block, each after a comma, and leaves anything else to the
  /// reader. This is twice as fast, as the reader scans each number before it is converted.
  void take_further_numbers(NumberBuffer& numbers) {
    const auto is_space = [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; };
    while (Peek() == ',') {
      const char* first = next_ + 1;
      while (first != end_ && is_space(*first)) ++first;
      double value = 0;
      const auto [after, error] = read_decimal(first, end_, value);
      if (error != std::errc() || after == end_ || !(*after == ',' || *after == ']' || is_space(*after)))
        return;
      const char* digits = first + (*first == '-');
      if (!is_digit(digits[0]) || (digits[0] == '0' && is_digit(digits[1])) || !is_digit(after[-1])) return;
      numbers.push_back(value);
      next_ = after;
    }
  }

  /// The bytes just taken, or nothing if they are too many.
  std::string_view last(std::size_t length) const {
    return length <= kLongestToken ? std::string_view(next_ - length, length) : "";
  }
  bool at_end() const { return next_ == end_; }
  std::size_t line() const { return 1 + lines_before_ + count_byte({begin_, next_}, '\n'); }
  std::string_view rest_of_line() const { return {next_, std::find(next_, end_, '\n')}; }

 private:
  static constexpr std::size_t kLongestToken = 2048;
  static constexpr std::size_t kBlock = 1 << 16;

  std::string_view read_block() {
    char* block = buffer_.data() + kLongestToken;
    return {block, file_->read(block, kBlock)};
  }
  void start(std::string_view block) {
    begin_ = next_ = block.data();
    end_ = begin_ + block.size();
  }
  [[gnu::noinline]] void refill() {
    lines_before_ = line() - 1;
    bytes_before_ = Tell();
    std::memmove(buffer_.data(), end_ - kLongestToken, kLongestToken);
    start(read_block());
  }

  File* file_ = nullptr;
  /// The end of the previous block, and then the current one.
  std::vector<char> buffer_;
  const char* begin_ = nullptr;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  std::size_t bytes_before_ = 0;
  std::size_t lines_before_ = 0;
  std::array<char, kLongestToken> string_{};
  std::size_t string_length_ = 0;
};

/// Collects a variable, or one field of all the tuples in it.
struct Collector {
  static constexpr int kUnknown = -1;

  std::vector<int> dims;
  /// How many elements each open array has so far.
  std::vector<int> open;
  NumberBuffer numbers;
  std::map<int, Collector> fields;
  std::size_t tuples = 0;
  /// For a field: how many tuples have had it.
  std::size_t occurrences = 0;

  Value finish(Shape shape) {
    for (const int dim : dims) shape.push_back(dim);
    if (tuples == 0) return numbers.take(shape);
    std::vector<Value> values;
    for (auto& [position, field] : fields) values.push_back(field.finish(shape));
    return Value::tuple(std::move(values), shape);
  }
};

class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  Handler(Input& input, const std::string& source, DataSet& data)
      : input_(input), source_(source), data_(data) {}

  bool RawNumber(const char*, rapidjson::SizeType length, bool) {
    const std::optional<double> value = parse_number(input_.last(length));
    if (!value) return unusable("not a valid number");
    if (!number(*value)) return false;
    if (collecting() && !path_.back()->open.empty()) {
      Collector& current = *path_.back();
      const std::size_t before = current.numbers.size();
      input_.take_further_numbers(current.numbers);
      current.open.back() += static_cast<int>(current.numbers.size() - before);
    }
    return true;
  }
  bool Bool(bool value) { return number(value ? 1 : 0); }
  bool Null() { return missing("null"); }

  bool String(const char* start, rapidjson::SizeType length, bool) {
    const std::string_view text(start, length);
    if (const auto value = parse_number(text); value && !std::isfinite(*value)) return number(*value);
    if (text == "NA") return missing("NA");
    return unusable(fmt::format("the text {}, not a number", excerpt(text)));
  }

  bool StartArray() {
    if (depth_++ == 0) return false;
    if (!collecting()) return true;
    Collector& current = *path_.back();
    if (!current.open.empty()) ++current.open.back();
    if (current.open.size() == current.dims.size()) {
      if (!current.numbers.empty() || current.tuples > 0)
        return fail("an array, unlike the elements before it");
      if (current.dims.size() == Shape::kMaxRank) return fail("nested too deeply");
      current.dims.push_back(Collector::kUnknown);
    }
    current.open.push_back(0);
    return true;
  }

  bool EndArray(rapidjson::SizeType) {
    --depth_;
    if (!collecting()) return end_value();
    Collector& current = *path_.back();
    const int length = current.open.back();
    current.open.pop_back();
    int& expected = current.dims[current.open.size()];
    if (expected == Collector::kUnknown) expected = length;
    if (length != expected) {
      fail(fmt::format("of size {}, but those before it are of size {}; arrays must be rectangular", length,
                       expected));
    }
    return end_value();
  }

  bool StartObject() {
    if (depth_++ == 0 || !collecting() || !begin_element()) return true;
    Collector& current = *path_.back();
    if (!current.numbers.empty()) return fail("an object among numbers");
    if (path_.size() > Shape::kMaxRank) return fail("nested too deeply");
    ++current.tuples;
    path_.push_back(nullptr);
    keys_.push_back(0);
    return true;
  }

  bool Key(const char* text, rapidjson::SizeType length, bool) {
    if (depth_ == 1) {
      name_.assign(text, length);
      problem_.clear();
      first_gap_.clear();
      root_ = {};
      path_ = {&root_};
      keys_.clear();
    } else if (collecting()) {
      int position = 0;
      path_.pop_back();
      keys_.pop_back();
      if (std::from_chars(text, text + length, position).ptr != text + length || position < 1) {
        return fail(fmt::format(R"(an object with the key {}, but a tuple's keys are "1", "2" and so on)",
                                excerpt({text, length})));
      }
      Collector& field = path_.back()->fields[position];
      if (++field.occurrences != path_.back()->tuples) return fail(kOtherKeys);
      path_.push_back(&field);
      keys_.push_back(position);
    }
    return true;
  }

  bool EndObject(rapidjson::SizeType keys) {
    if (--depth_ == 0) return true;
    if (collecting()) {
      path_.pop_back();
      keys_.pop_back();
      const auto& fields = path_.back()->fields;
      if (keys == 0 || keys != fields.size() || fields.rbegin()->first != static_cast<int>(keys)) {
        fail(kOtherKeys);
      }
    }
    return end_value();
  }

 private:
  static constexpr std::string_view kOtherKeys = "a tuple with a key missing or repeated";

  bool collecting() const { return problem_.empty(); }

  /// Counts a number or a tuple, and returns whether it is at the right depth.
  bool begin_element() {
    Collector& current = *path_.back();
    if (!current.open.empty()) ++current.open.back();
    if (current.open.size() != current.dims.size()) fail("not an array, unlike the elements before it");
    return collecting();
  }

  bool number(double value) {
    if (depth_ == 0) return false;
    if (collecting() && begin_element()) {
      Collector& current = *path_.back();
      if (current.tuples > 0) fail("a number among tuples");
      if (current.numbers.size() > Shape::kMaxCount) fail("past the limit on the size of a variable");
      current.numbers.push_back(value);
    }
    return end_value();
  }

  bool missing(std::string_view what) {
    if (depth_ == 0 || path_.size() > 1) return unusable(std::string(what));
    if (collecting() && first_gap_.empty()) {
      std::vector<int> place = root_.open;
      if (!place.empty()) ++place.back();
      first_gap_ = place.empty() ? fmt::format("{} is {}", name_, what)
                                 : fmt::format("{}[{}] is {}", name_, fmt::join(place, ","), what);
    }
    return number(NAN);
  }

  bool unusable(const std::string& what) {
    if (depth_ == 0) return false;
    if (collecting() && begin_element()) fail(what);
    return end_value();
  }

  /// Gives up on the current variable, at the element that is being read. Parsing goes on.
  bool fail(std::string_view what) {
    problem_ = name_;
    for (std::size_t level = 0; level < path_.size(); ++level) {
      if (level > 0) problem_ += fmt::format(".{}", keys_[level - 1]);
      if (!path_[level]->open.empty()) problem_ += fmt::format("[{}]", fmt::join(path_[level]->open, ","));
    }
    problem_ += fmt::format(" is {}", what);
    return true;
  }

  bool end_value() {
    if (depth_ == 1) add_variable();
    return true;
  }

  void add_variable() {
    DataEntry entry{{}, source_, problem_, {}};
    try {
      if (collecting()) entry = {root_.finish({}), source_, first_gap_, {}, !first_gap_.empty()};
    } catch (const EvaluationError& error) {
      entry.problem = error.what();
    }
    data_.add(name_, std::move(entry));
  }

  Input& input_;
  const std::string& source_;
  DataSet& data_;
  std::size_t depth_ = 0;
  std::string name_;
  std::string problem_, first_gap_;
  Collector root_;
  /// From the variable down to the field that is being read, and the keys between them.
  std::vector<Collector*> path_;
  std::vector<int> keys_;
};

void parse(Input& input, const std::string& source, DataSet& data) {
  // Numbers come as text because from_chars rounds correctly and RapidJSON's conversion does not always.
  constexpr unsigned kFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseInsituFlag |
                              rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag |
                              rapidjson::kParseTrailingCommasFlag | rapidjson::kParseCommentsFlag;
  Handler handler(input, source, data);
  rapidjson::Reader reader;
  const rapidjson::ParseResult result = reader.Parse<kFlags>(input, handler);
  if (result) return;
  if (result.Code() == rapidjson::kParseErrorDocumentEmpty) throw FileError(source + " is empty");
  if (result.Code() == rapidjson::kParseErrorTermination || input.Tell() == 0) {
    throw FileError(fmt::format(
        R"({} should be UTF-8 text with one JSON object, such as {{"N": 2, "y": [1.5, 3]}}. The name of an )"
        "R dump must end in .R, and that of a table in .csv",
        source));
  }
  if (input.at_end()) {
    throw FileError(
        fmt::format("{}:{}: the JSON ends too early; is the file cut short?", source, input.line()));
  }
  throw FileError(fmt::format("{}:{}: invalid JSON at {}. {}", source, input.line(),
                              excerpt(input.rest_of_line()), rapidjson::GetParseError_En(result.Code())));
}

}  // namespace

void read_json_file(const std::string& path, DataSet& data) {
  File file(path, "rb");
  Input input(file);
  parse(input, path, data);
}

void read_json(std::string_view text, const std::string& source, DataSet& data) {
  Input input(text);
  parse(input, source, data);
}

}  // namespace stanc
