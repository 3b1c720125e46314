// Any text is a program or has an error, and formatting a program reaches a fixed point at once.
#include <array>
#include <vector>

#include "fuzz_target.hpp"
#include "syntax/format.hpp"
#include "types/front_end.hpp"

namespace stanc {
namespace {

/// A text for every #include up to the one past the limit, so that no input opens a file.
const std::vector<NamedText>& included_texts() {
  static const auto texts = [] {
    constexpr std::array kParts = {
        "real part;", "", "part <- 1; # old", "real half(real x) { return x / 2; }", "1 +", "}"};
    std::vector<NamedText> all;
    for (std::size_t k = 0; k <= kMaxIncludes; ++k) all.push_back({"part.stan", kParts[k % kParts.size()]});
    return all;
  }();
  return texts;
}

void check(const std::string& text) {
  const FrontEndResult result = check_text(text, "model.stan", {.included = included_texts()});
  const std::string messages = render(result.diagnostics, *result.sources);
  require(has_errors(result.diagnostics) == !result.program, "only errors stop a program", messages);
  require(messages.find('\x1B') == std::string::npos, "no escape sequence reaches the terminal");
  render_json(result.diagnostics, *result.sources);
  expand_includes(*result.sources);
}

void format_twice(const std::string& text, const FormatStyle& style) {
  const ParseOptions options{.include_paths = {}, .included = included_texts()};
  const ParseResult parsed = parse_text(text, "model.stan", options);
  if (!parsed.program) return;
  const FormatResult once = format_program(parsed, options, style);
  if (!once.text) {
    require(parsed.sources.files().size() > 1 || !parsed.reserved_names.empty(),
            "only includes and reserved names stop the formatter");
    return;
  }
  const FormatResult twice = format_program(parse_text(*once.text, "model.stan", options), options, style);
  require(twice.text == once.text, "formatting again changes nothing", *once.text + twice.text.value_or(""));
}

}  // namespace

void fuzz(std::string_view input) {
  const std::string text(input);
  check(text);
  // The length picks the style, which leaves the seeds plain programs.
  const std::size_t choice = text.size();
  format_twice(text, {.width = choice % 3 == 0 ? 30 : FormatStyle{}.width,
                      .add_braces = choice % 2 == 0,
                      .drop_parentheses = choice % 5 == 0});
}

}  // namespace stanc
