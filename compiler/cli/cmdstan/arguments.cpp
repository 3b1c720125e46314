#include "cli/cmdstan/arguments.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <fmt/format.h>

#include "io/numbers.hpp"
#include "io/text.hpp"

namespace stanc::cmdstan {
namespace {

using Form = Argument::Form;

const Argument* child_named(const Argument& parent, std::string_view name) {
  const auto child = std::ranges::find(parent.children, name, &Argument::name);
  return child == parent.children.end() ? nullptr : &*child;
}

const Argument& method_argument() { return *child_named(argument_tree(), "method"); }

std::string choices_of(const Argument& choice) {
  std::vector<std::string_view> names;
  for (const Argument& child : choice.children) {
    if (child.refusal.empty()) names.push_back(child.name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

/// One spelling for each value, so that values can be compared as text.
std::string normalise(const Argument& argument, const std::string& value) {
  const auto require = [&](bool holds, const std::string& wanted) {
    if (!holds)
      throw std::invalid_argument(fmt::format("{} must be {}, but is '{}'", argument.name, wanted, value));
  };
  const double number = parse_number(value).value_or(NAN);
  const bool in_range = number >= argument.minimum && number <= argument.maximum;
  const std::string range = fmt::format("from {} to {}", argument.minimum, argument.maximum);
  switch (argument.form) {
    case Form::Group:
    case Form::Text:
      return value;
    case Form::Choice:
      require(child_named(argument, value) != nullptr, "one of " + choices_of(argument));
      return value;
    case Form::Flag:
      require(value == "0" || value == "1" || value == "false" || value == "true", "0, 1, false or true");
      return value == "1" || value == "true" ? "1" : "0";
    case Form::Integer:
      require(in_range && number == std::floor(number), "a whole number " + range);
      break;
    case Form::Real:
      require(in_range, "a number " + range);
      break;
    case Form::Positive:
      require(number > 0 && std::isfinite(number), "a positive number");
      break;
    case Form::Fraction:
      require(number > 0 && number < 1, "above 0 and below 1");
      break;
  }
  return fmt::format("{}", number);
}

void append_usage(const Argument& group, int depth, std::string& text) {
  for (const Argument& argument : group.children) {
    if (!argument.refusal.empty()) continue;
    text += fmt::format("{:{}}{}{}{}\n", "", 2 * depth, argument.name,
                        argument.form == Form::Group ? "" : "=", argument.preset);
    append_usage(argument, depth + 1, text);
  }
}

void append_details(const Argument& argument, int depth, std::string& text) {
  const bool is_group = argument.form == Form::Group;
  const auto add_line = [&](int indent, std::string_view line) {
    text += fmt::format("{:{}}{}\n", "", 2 * indent, line);
  };
  add_line(depth, fmt::format("{}{}", argument.name, is_group ? "" : "=<value>"));
  if (!is_group) {
    const bool is_flag = argument.form == Form::Flag;
    add_line(depth + 1, "Defaults to " + (!is_flag                 ? argument.preset
                                          : argument.preset == "1" ? "true"
                                                                   : "false"));
  }
  if (!argument.refusal.empty())
    add_line(depth + 1,
             fmt::format("mini-stanc refuses {}: {}", is_group ? "it" : "any other value", argument.refusal));
  for (const Argument& child : argument.children) append_details(child, depth + 1, text);
}

}  // namespace

Arguments::Arguments(Words words) {
  std::vector<const Argument*> open = {&argument_tree()};
  for (const std::string& word : words)
    read(child_named(method_argument(), word) != nullptr ? "method=" + word : word, open);
  if (!given_.contains(&method_argument()))
    throw std::invalid_argument("name a method: " + choices_of(method_argument()));
  list(argument_tree(), "", 0);
}

void Arguments::read(const std::string& word, std::vector<const Argument*>& open) {
  const std::string name = word.substr(0, word.find('='));
  while (!open.empty() && child_named(*open.back(), name) == nullptr) open.pop_back();
  if (open.empty())
    throw std::invalid_argument(
        fmt::format("the argument '{}' is unknown or misplaced; 'help' lists the arguments", word));
  const Argument& argument = *child_named(*open.back(), name);
  const bool is_group = argument.form == Form::Group;
  if (is_group != (name == word))
    throw std::invalid_argument(name + (is_group ? " takes no value" : " needs a value"));
  const auto refuse_if_need_be = [&](const Argument& asked) {
    if (!asked.refusal.empty())
      throw std::invalid_argument(fmt::format("mini-stanc cannot honour {}: {}", word, asked.refusal));
  };
  if (!is_group) {
    const std::string value = normalise(argument, word.substr(name.size() + 1));
    if (value != argument.preset) refuse_if_need_be(argument);
    if (const auto [earlier, is_new] = given_.emplace(&argument, value);
        !is_new && earlier->second != value) {
      throw std::invalid_argument(
          fmt::format("{} is given as both '{}' and '{}'", name, earlier->second, value));
    }
  }
  if (const Argument* group = opened_by(argument)) {
    refuse_if_need_be(*group);
    open.push_back(group);
  }
}

void Arguments::list(const Argument& group, const std::string& prefix, int depth) {
  for (const Argument& argument : group.children) {
    const std::string name(argument.name);
    if (argument.form == Form::Group && !argument.refusal.empty()) continue;
    entries_.push_back({prefix + name, &argument, depth});
    if (const Argument* inner = opened_by(argument))
      list(*inner, inner == &argument ? name + '.' : "", depth + 1);
  }
}

const Argument* Arguments::opened_by(const Argument& argument) const {
  return argument.form == Form::Group ? &argument : child_named(argument, value_of(argument));
}

bool Arguments::applies(std::string_view key) const {
  return std::ranges::count(entries_, key, &Entry::key) > 0;
}

const Argument* Arguments::find(std::string_view key) const {
  const auto entry = std::ranges::find(entries_, key, &Entry::key);
  if (entry == entries_.end()) throw std::logic_error(fmt::format("this method has no argument {}", key));
  return entry->argument;
}

const std::string& Arguments::value_of(const Argument& argument) const {
  const auto found = given_.find(&argument);
  return found == given_.end() ? argument.preset : found->second;
}

double Arguments::real(std::string_view key) const { return parse_number(text(key)).value(); }

Settings Arguments::method_settings() const {
  Settings settings;
  // The method comes first in the tree.
  for (const auto& [key, argument, depth] : entries_) {
    if (depth == 0 && !settings.empty()) break;
    if (argument->form != Form::Group) settings.emplace_back(argument->name, value_of(*argument));
  }
  return settings;
}

std::string Arguments::echo() const {
  std::string text;
  for (const auto& [key, argument, depth] : entries_) {
    if (!argument->refusal.empty()) continue;
    text += fmt::format("{:{}}{}", "", 2 * depth, argument->name);
    if (argument->form != Form::Group)
      text += fmt::format(" = {}{}", value_of(*argument), given_.contains(argument) ? "" : " (Default)");
    text += '\n';
  }
  return text;
}

std::string Arguments::json_members(const Argument& group) const {
  std::vector<std::string> members;
  for (const Argument& argument : group.children) {
    std::string value = value_of(argument);
    if (argument.form == Form::Group) {
      value = fmt::format("{{{}}}", json_members(argument));
    } else if (argument.form == Form::Choice) {
      value = fmt::format(R"({{"value": {0}, {0}: {{{1}}}}})", json_text(value),
                          json_members(*opened_by(argument)));
    } else if (argument.form == Form::Text) {
      value = json_text(value);
    } else if (argument.form == Form::Flag) {
      value = value == "1" ? "true" : "false";
    }
    members.push_back(fmt::format("{}: {}", json_text(argument.name), value));
  }
  return fmt::format("{}", fmt::join(members, ", "));
}

std::optional<std::string> details_of(std::string_view method) {
  const Argument* group = child_named(method_argument(), method.substr(method.find('=') + 1));
  if (group == nullptr) return std::nullopt;
  std::string text;
  append_details(*group, 0, text);
  return text;
}

std::string usage() {
  std::string text =
      "A Stan model built by mini-stanc. It takes CmdStan's arguments, as in\n"
      "  MODEL sample num_chains=4 adapt delta=0.9 data file=data.json output file=draws.csv\n\n"
      "Arguments, with their defaults:\n";
  append_usage(argument_tree(), 1, text);
  return text;
}

}  // namespace stanc::cmdstan
