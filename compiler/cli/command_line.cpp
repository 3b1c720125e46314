// The only file that includes CLI11, which is slow to compile.
#include <algorithm>
#include <charconv>
#include <type_traits>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/terminal.hpp"

namespace stanc {
namespace {

/// Decimal only: CLI11's own conversion reads 010 as eight.
template <class Number>
Number parse_number(const Option& option, const std::string& text) {
  Number value{};
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  const auto refuse = [&](const std::string& wanted) {
    return CLI::ValidationError(fmt::format("{} must be {}, but is '{}'", option.names, wanted, text));
  };
  if (error != std::errc() || end != last || !std::isfinite(static_cast<double>(value))) {
    if constexpr (std::is_integral_v<Number>) {
      using Limits = std::numeric_limits<Number>;
      throw refuse(fmt::format("a whole number from {} to {}", option.minimum.value_or(Limits::min()),
                               option.maximum.value_or(Limits::max())));
    }
    throw refuse("a number");
  }
  if (option.minimum && value < *option.minimum) throw refuse(fmt::format("at least {}", *option.minimum));
  if (option.maximum && value > *option.maximum) throw refuse(fmt::format("at most {}", *option.maximum));
  return value;
}

/// Adds an option to the parser, according to the type of its target.
struct Binder {
  CLI::App& app;
  const Option& option;

  CLI::Option* operator()(bool* target) const {
    return app.add_flag_callback(
        option.names, [target] { *target = true; }, option.help);
  }
  CLI::Option* operator()(std::string* target) const {
    return with_values("TEXT", [target](const CLI::results_t& texts) { *target = texts.front(); })
        ->default_str(*target);
  }
  CLI::Option* operator()(std::vector<std::string>* target) const {
    CLI::Option* added = with_values("TEXT", [target](const CLI::results_t& texts) { *target = texts; });
    // A named option takes one value each time, so that it does not swallow the positional argument after it.
    return added->expected(1, -1)->allow_extra_args(added->get_positional());
  }
  template <class Number>
  CLI::Option* operator()(Number* target) const {
    return number<Number>(target)->default_str(fmt::format("{}", *target));
  }
  template <class Number>
  CLI::Option* operator()(std::optional<Number>* target) const {
    return number<Number>(target);
  }

  template <class Number, class Target>
  CLI::Option* number(Target* target) const {
    return with_values(std::is_integral_v<Number> ? "N" : "X",
                       [&declared = option, target](const CLI::results_t& texts) {
                         *target = parse_number<Number>(declared, texts.front());
                       });
  }

  CLI::Option* with_values(const std::string& kind, std::function<void(const CLI::results_t&)> store) const {
    const auto callback = [&declared = option, store = std::move(store)](const CLI::results_t& texts) {
      for (const std::string& text : texts) {
        if (!declared.choices.empty() && std::ranges::count(declared.choices, text) == 0) {
          throw CLI::ValidationError(fmt::format("{} must be one of {}, but is '{}'", declared.names,
                                                 CLI::detail::join(declared.choices, ", "), text));
        }
      }
      store(texts);
      return true;
    };
    CLI::Option* added = app.add_option(option.names, CLI::callback_t(callback), option.help);
    if (!option.choices.empty()) return added->type_name(CLI::detail::join(option.choices, "|"));
    if (added->get_positional()) return added;
    return added->type_name(option.value_name.empty() ? kind : option.value_name);
  }
};

int run(const CommandEntry& entry, int argc, const char* const* argv) {
  const std::unique_ptr<Command> command = entry.make();
  const std::vector<Option> options = command->options();
  CLI::App app(std::string(entry.summary), fmt::format("mini-stanc {}", entry.name));
  for (const Option& option : options)
    std::visit(Binder{app, option}, option.target)->required(option.required);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}Examples:\n", app.help());
    for (const std::string& example : command->examples()) fmt::print("  mini-stanc {}\n", example);
    return 0;
  } catch (const CLI::ParseError& error) {
    print_error(fmt::format("{}\nRun 'mini-stanc {} --help' for the options.", error.what(), entry.name));
    return 1;
  }
  return command->run();
}

void print_overview(std::FILE* stream) {
  fmt::print(
      stream,
      "mini-stanc compiles and runs Stan programs.\nUsage: mini-stanc COMMAND [OPTIONS]\n\nCommands:\n");
  for (const CommandEntry& entry : commands()) {
    fmt::print(stream, "  {:<20}{}{}\n", entry.name, entry.summary,
               entry.alias.empty() ? "" : fmt::format(" (also '{}')", entry.alias));
  }
  fmt::print(stream, "\nRun 'mini-stanc COMMAND --help' for its options and examples.\n");
}

}  // namespace

int dispatch(int argc, const char* const* argv) {
  if (argc < 2) {
    print_overview(stderr);
    return 1;
  }
  const std::string_view name = argv[1];
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview(stdout);
    return 0;
  }
  if (name == "--version") {
    fmt::print("mini-stanc {}\n", MINI_STANC_VERSION);
    return 0;
  }
  for (const CommandEntry& entry : commands()) {
    if (name == entry.name || (!name.empty() && name == entry.alias)) return run(entry, argc - 1, argv + 1);
  }
  print_error(fmt::format("there is no command '{}'\nRun 'mini-stanc --help' for the commands.", name));
  return 1;
}

int run_command_line(int argc, const char* const* argv) {
  return exit_code_of([&] { return dispatch(argc, argv); });
}

}  // namespace stanc
