#include "syntax/token.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <unordered_map>

#include <fmt/core.h>

#include "io/file.hpp"
#include "syntax/characters.hpp"

namespace stanc::syntax {
namespace {

namespace fs = std::filesystem;
using Kind = Token::Kind;

[[noreturn]] void fail_too_long(Span span) {
  fail(span, fmt::format("the program is longer than the limit of {} MB", kMaxSourceBytes >> 20),
       "put large tables of numbers in a data file");
}

/// Keywords, type names and infix operators, as the tokens that they become.
const std::unordered_map<std::string_view, Token>& fixed_tokens() {
  static const auto table = [] {
    std::unordered_map<std::string_view, Token> tokens;
    for (const char* word :
         {"functions", "data",     "transformed", "parameters", "model",       "generated", "quantities",
          "if",        "else",     "while",       "for",        "in",          "break",     "continue",
          "return",    "void",     "array",       "lower",      "upper",       "offset",    "multiplier",
          "target",    "jacobian", "print",       "reject",     "fatal_error", "profile",   "repeat",
          "until",     "then",     "true",        "false",      "var",         "struct",    "typedef",
          "export",    "auto",     "extern",      "static"}) {
      tokens[word].kind = Kind::Keyword;
    }
    for (int i = 0; i <= static_cast<int>(ast::TypeName::RowStochasticMatrix); ++i) {
      Token& token = tokens[spelling(static_cast<ast::TypeName>(i))];
      token.kind = Kind::Type;
      token.type = static_cast<ast::TypeName>(i);
    }
    for (int i = 0; i <= static_cast<int>(ast::Operator::ElementPower); ++i) {
      Token& token = tokens[spelling(static_cast<ast::Operator>(i))];
      token.kind = Kind::Symbol;
      token.infix = static_cast<ast::Operator>(i);
    }
    return tokens;
  }();
  return table;
}

constexpr bool is_punctuation(char c) {
  return c == '(' || c == ')' || c == '[' || c == ']' || c == '{' || c == '}' || c == ',' || c == ';' ||
         c == ':' || c == '?' || c == '~' || c == '\'';
}

std::size_t operator_length(std::string_view text) {
  static constexpr auto kLongestFirst = std::to_array<std::string_view>(
      {".*=", "./=", "%/%", ".*", "./", ".^", "+=", "-=", "*=", "/=", "==", "!=", "<=", ">=", "&&", "||"});
  for (const std::string_view symbol : kLongestFirst) {
    if (symbol[0] == text[0] && text.starts_with(symbol)) return symbol.size();
  }
  return std::string_view("+-*/%\\^!<>=|").find(text[0]) == std::string_view::npos ? 0 : 1;
}

std::string_view advice_on_character(std::string_view character) {
  static constexpr std::pair<std::string_view, std::string_view> kAdvice[] = {
      {"\u201C", "write a straight quote, \""},
      {"\u201D", "write a straight quote, \""},
      {"\u2018", "a transpose is a straight ', and a string has straight double quotes"},
      {"\u2019", "a transpose is a straight '"},
      {"\u2032", "a transpose is a straight '"},
      {"\u2212", "write the keyboard's minus, -"},
      {"\u2013", "write the keyboard's minus, -"},
      {"\u223C", "write the keyboard's tilde, ~"},
      {"\u02DC", "write the keyboard's tilde, ~"},
      {"\u00D7", "multiply with *"},
      {"\u2217", "multiply with *"},
      {"&", "'and' is written &&"},
      {".", "a name has only letters, digits and '_', so write n_obs for n.obs"},
      {"_", "a name begins with a letter"}};
  for (const auto& [known, advice] : kAdvice) {
    if (known == character) return advice;
  }
  return "outside comments and strings, a program has only ASCII letters, digits and operators";
}

/// Reads one file, and hands its includes to another Lexer.
class Lexer {
 public:
  struct Shared {
    Sources& sources;
    const ParseOptions& options;
    std::vector<Comment>& comments;
    std::vector<Token> tokens{};
  };

  Lexer(Shared& shared, const SourceFile& file, const Lexer* includer)
      : shared_(shared), file_(file), includer_(includer), text_(file.text) {}

  void run() {
    while (at_ < text_.size()) {
      const char c = text_[at_];
      if (c == ' ' || ends_line(c)) {
        starts_line_ |= c != ' ';
        ++at_;
      } else if (is_letter(c)) {
        add_fixed_or(Kind::Name, end_of_name(at_));
      } else if (is_punctuation(c)) {
        add(Kind::Symbol, at_ + 1);
      } else if (is_digit(c) || (c == '.' && is_digit(peek(at_ + 1)))) {
        number();
      } else if (const std::size_t blank = blank_length(rest())) {
        at_ += blank;
      } else if (rest().starts_with("#include") && !continues_name(peek(at_ + 8))) {
        include();
      } else if (c == '#' || rest().starts_with("//")) {
        skip(Comment::Kind::Line, end_of_line());
      } else if (rest().starts_with("/*")) {
        block_comment();
      } else if (c == '"') {
        add(Kind::String, end_of_quotation(at_, '"', "string"));
      } else if (const std::size_t length = operator_length(rest())) {
        add_fixed_or(Kind::Symbol, at_ + length);
      } else {
        stray_character();
      }
    }
  }

 private:
  char peek(std::size_t index) const { return index < text_.size() ? text_[index] : '\0'; }
  std::string_view rest() const { return text_.substr(at_); }
  Span span_to(std::size_t end) const {
    return {file_.start + static_cast<Offset>(at_), file_.start + static_cast<Offset>(end)};
  }

  std::size_t end_of_line() const {
    return std::find_if(text_.begin() + at_, text_.end(), ends_line) - text_.begin();
  }

  std::size_t end_of_name(std::size_t index) const {
    while (continues_name(peek(index))) ++index;
    return index;
  }

  /// Digits may be grouped by single underscores.
  std::size_t end_of_digits(std::size_t index) const {
    while (is_digit(peek(index))) index += peek(index + 1) == '_' && is_digit(peek(index + 2)) ? 2 : 1;
    return index;
  }

  std::size_t end_of_quotation(std::size_t opening, char closing, std::string_view what) const {
    std::size_t index = opening + 1;
    while (index < text_.size() && text_[index] != closing && !ends_line(text_[index])) ++index;
    if (peek(index) != closing) {
      fail(span_to(index), fmt::format("this {} has no closing {}", what, closing),
           fmt::format("a {} must end on the line where it begins", what));
    }
    return index + 1;
  }

  Token& add(Kind kind, std::size_t end) {
    shared_.tokens.push_back({text_.substr(at_, end - at_), span_to(end), kind, starts_line_});
    starts_line_ = false;
    at_ = end;
    return shared_.tokens.back();
  }

  void add_fixed_or(Kind kind, std::size_t end) {
    Token& token = add(kind, end);
    if (const auto fixed = fixed_.find(token.text); fixed != fixed_.end()) {
      token.kind = fixed->second.kind;
      token.type = fixed->second.type;
      token.infix = fixed->second.infix;
    }
  }

  void skip(Comment::Kind kind, std::size_t end) {
    shared_.comments.push_back({kind, span_to(end)});
    at_ = end;
  }

  void number() {
    const std::size_t whole_end = end_of_digits(at_);
    std::size_t end = peek(whole_end) == '.' ? end_of_digits(whole_end + 1) : whole_end;
    if (peek(end) == 'e' || peek(end) == 'E') {
      const std::size_t exponent = end + (peek(end + 1) == '+' || peek(end + 1) == '-' ? 2 : 1);
      if (is_digit(peek(exponent))) end = end_of_digits(exponent);
    }
    const Kind kind = peek(end) == 'i' ? Kind::Imaginary : end == whole_end ? Kind::Integer : Kind::Real;
    if (kind == Kind::Imaginary) ++end;
    if (continues_name(peek(end))) {
      const std::size_t word_end = end_of_name(end);
      fail(span_to(word_end),
           fmt::format("'{}' is neither a number nor a name", text_.substr(at_, word_end - at_)),
           peek(end) == '_' ? "in a number, '_' can only stand between two digits"
                            : "a name begins with a letter, and a product needs its '*'");
    }
    add(kind, end);
  }

  void block_comment() {
    const std::size_t closing = text_.find("*/", at_ + 2);
    if (closing == std::string_view::npos)
      fail(span_to(at_ + 2), "this comment is never closed", "end it with */");
    starts_line_ |= std::any_of(text_.begin() + at_, text_.begin() + closing, ends_line);
    skip(Comment::Kind::Block, closing + 2);
  }

  [[noreturn]] void stray_character() const {
    std::size_t end = at_ + 1;
    while (continues_character(peek(end))) ++end;
    // UTF-8 announces a character's length in the leading ones of its first byte.
    const auto first = static_cast<unsigned char>(text_[at_]);
    const auto announced = static_cast<std::size_t>(std::countl_one(first));
    const bool is_text =
        announced == 0 ? first > ' ' && first < 0x7F : announced > 1 && announced == end - at_;
    if (!is_text) {
      fail(span_to(end), fmt::format("unexpected byte 0x{:02X}", first),
           "save the program as plain text in UTF-8");
    }
    const std::string_view character = text_.substr(at_, std::max<std::size_t>(announced, 1));
    fail(span_to(at_ + character.size()), fmt::format("unexpected character '{}'", character),
         std::string(advice_on_character(character)));
  }

  /// #include file, #include "file" or #include <file>
  void include() {
    std::size_t begin = at_ + std::strlen("#include");
    while (const std::size_t blank = blank_length(text_.substr(begin))) begin += blank;
    const bool quoted = peek(begin) == '"' || peek(begin) == '<';
    std::size_t end = begin;
    if (quoted) {
      end = end_of_quotation(begin, peek(begin) == '<' ? '>' : '"', "file name");
    } else {
      while (end < text_.size() && !ends_line(text_[end]) && blank_length(text_.substr(end)) == 0) ++end;
    }
    const std::string_view name =
        quoted ? text_.substr(begin + 1, end - begin - 2) : text_.substr(begin, end - begin);
    const Span directive = span_to(end);
    if (name.empty()) fail(directive, "expected a file name after #include");
    skip(Comment::Kind::Include, end);

    const std::size_t earlier = shared_.sources.files().size() - 1;
    const std::span<const NamedText> known = shared_.options.included;
    auto [path, text] = earlier < known.size() ? known[earlier] : read_include(name, directive);
    if (earlier >= kMaxIncludes) {
      fail(directive,
           fmt::format("the program includes files more than the limit of {} times", kMaxIncludes));
    }
    const SourceFile& included = shared_.sources.add(std::move(path), std::move(text), directive);
    if (included.end() > kMaxSourceBytes) fail_too_long(directive);
    Lexer(shared_, included, this).run();
    starts_line_ = true;
  }

  NamedText read_include(std::string_view name, Span directive) const {
    const std::string path = find_include(name, directive);
    refuse_cycle(path, directive);
    return {path, read_source(path, directive)};
  }

  /// stanc searches the include paths alone, for a nested #include too, and its clients put the main file's
  /// folder last among them. Other places come after those, so that they never hide the file that it reads.
  std::string find_include(std::string_view name, Span directive) const {
    std::vector<fs::path> folders(shared_.options.include_paths.begin(), shared_.options.include_paths.end());
    for (const SourceFile* file : {&shared_.sources.files().front(), &file_}) {
      const fs::path folder = fs::path(file->name).parent_path();
      if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
    }
    std::error_code unreadable;
    std::string searched;
    for (const fs::path& folder : folders) {
      // R packages write "/chunks/file.stan" for a file below an include path.
      const fs::path path = folder / fs::path(name).relative_path();
      if (fs::is_regular_file(path, unreadable)) return path.string();
      searched += fmt::format("{}'{}'", searched.empty() ? "" : ", ", folder.empty() ? "." : folder.string());
    }
    if (fs::path(name).is_absolute() && fs::is_regular_file(name, unreadable)) return std::string(name);
    fail(directive, fmt::format("cannot find the included file '{}'", name),
         fmt::format("looked in {}; add its folder with --include-path", searched));
  }

  void refuse_cycle(const std::string& path, Span directive) const {
    for (const Lexer* open = this; open != nullptr; open = open->includer_) {
      std::error_code not_on_disk;
      if (fs::equivalent(open->file_.name, path, not_on_disk)) {
        fail(directive, fmt::format("'{}' includes itself", open->file_.name),
             "remove one #include of the cycle");
      }
    }
  }

  const std::unordered_map<std::string_view, Token>& fixed_ = fixed_tokens();
  Shared& shared_;
  const SourceFile& file_;
  const Lexer* includer_;
  std::string_view text_;
  std::size_t at_ = 0;
  bool starts_line_ = true;
};

void pair_brackets(std::vector<Token>& tokens) {
  std::vector<Token*> parentheses, squares, braces;
  const auto close = [](std::vector<Token*>& open, const Token& closing) {
    if (open.empty()) return;
    open.back()->to_partner = static_cast<int>(&closing - open.back());
    open.pop_back();
  };
  for (Token& token : tokens) {
    switch (token.text[0]) {
      case '(':
        parentheses.push_back(&token);
        break;
      case '[':
        squares.push_back(&token);
        break;
      case '{':
        braces.push_back(&token);
        break;
      case ')':
        close(parentheses, token);
        break;
      case ']':
        close(squares, token);
        break;
      case '}':
        close(braces, token);
        break;
      default:
        break;
    }
  }
}

}  // namespace

void fail(Span span, std::string message, std::string hint) {
  throw SyntaxError{{Severity::Error, span, std::move(message), std::move(hint)}};
}

std::string read_source(const std::string& path, Span wanted_at) {
  try {
    File file(path, "rb");
    std::string text;
    std::array<char, 1 << 14> chunk;
    while (const std::size_t count = file.read(chunk.data(), chunk.size())) {
      text.append(chunk.data(), count);
      if (text.size() > kMaxSourceBytes) fail_too_long(wanted_at);
    }
    return text;
  } catch (const FileError& error) {
    fail(wanted_at, error.what());
  }
}

std::vector<Token> tokenize(Sources& sources, const ParseOptions& options, std::vector<Comment>& comments) {
  const SourceFile& main = sources.files().front();
  if (main.text.size() > kMaxSourceBytes) fail_too_long({});
  Lexer::Shared shared{sources, options, comments};
  shared.tokens.reserve(main.text.size() / 3);
  Lexer(shared, main, nullptr).run();
  pair_brackets(shared.tokens);
  shared.tokens.push_back({"", {main.end(), main.end()}, Kind::End, true});
  return std::move(shared.tokens);
}

}  // namespace stanc::syntax
