#include "types/front_end.hpp"

#include <algorithm>

#include "types/rules.hpp"

namespace stanc {
namespace {

using checked::Origin;

void check_blocks(checker::Context& context) {
  for (const ast::ProgramBlock& block : context.source.blocks) {
    if (block.kind == ast::BlockKind::Functions) {
      check_functions(context, block.functions);
      continue;
    }
    const std::size_t index = static_cast<std::size_t>(block.kind) - 1;
    context.block = static_cast<Origin>(index);
    std::optional<checker::Context::NameScope> locals;
    if (context.block == Origin::Model) locals.emplace(context);
    context.program.blocks[index] = check_statements(context, block.statements, context.block);
  }
}

FrontEndResult check_parsed(ParseResult parsed, const FrontEndOptions& options) {
  FrontEndResult result{std::make_shared<const Sources>(std::move(parsed.sources)),
                        std::move(parsed.diagnostics), nullptr};
  if (!parsed.program) return result;

  auto program = std::make_shared<checked::Program>();
  program->sources = result.sources;
  Diagnostics found;
  checker::Context context(*parsed.program, *options.registry, *program, found);
  context.allows_undefined = options.allows_undefined;
  check_blocks(context);
  analyse_calls(context);
  if (has_errors(found)) {
    std::erase_if(found, [](const Diagnostic& diagnostic) { return diagnostic.severity != Severity::Error; });
  } else {
    warn_about_modelling(context);
    result.program = program;
  }
  std::ranges::stable_sort(found, {}, [](const Diagnostic& diagnostic) { return diagnostic.span.begin; });
  if (context.gave_up()) found.push_back({Severity::Note, {}, "there may be more errors; fix these first"});
  if (result.program && context.has_warned_enough())
    found.push_back({Severity::Note, {}, "there may be more warnings"});
  result.diagnostics.insert(result.diagnostics.end(), found.begin(), found.end());
  return result;
}

ParseOptions parse_options(const FrontEndOptions& options) {
  return {{options.include_paths.begin(), options.include_paths.end()}, options.included};
}

}  // namespace

FrontEndResult check_file(const std::filesystem::path& path, const FrontEndOptions& options) {
  return check_parsed(parse_file(path, parse_options(options)), options);
}

FrontEndResult check_text(std::string text, std::string name, const FrontEndOptions& options) {
  return check_parsed(parse_text(std::move(text), std::move(name), parse_options(options)), options);
}

}  // namespace stanc
