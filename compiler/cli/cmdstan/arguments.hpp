// A model executable's arguments, such as "sample adapt delta=0.9 data file=d.json". They form a tree, and a
// word is looked up in the group last opened and then in those around it.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/cmdstan/tools.hpp"

namespace stanc::cmdstan {

struct Argument {
  /// A Choice's values are its children, which are groups. A Fraction is strictly between 0 and 1.
  enum class Form : std::uint8_t { Group, Choice, Text, Flag, Integer, Real, Positive, Fraction };

  std::string_view name;
  Form form = Form::Group;
  /// The default, as it would be typed.
  std::string preset = {};
  /// Inclusive bounds on an Integer or a Real.
  double minimum = 0;
  double maximum = 1e9;
  std::vector<Argument> children = {};
  /// If not empty, why we cannot honour this group, or any value but the preset.
  std::string_view refusal = {};
};

/// The root, which is a group.
const Argument& argument_tree();

using Settings = std::vector<std::pair<std::string, std::string>>;

/// Keys are names within the chosen method, after the name of a plain group if they are in one: "max_depth",
/// "adapt.delta", "data.file".
class Arguments {
 public:
  /// Throws std::invalid_argument, naming the argument, for one that is unknown, invalid or beyond us.
  explicit Arguments(Words words);

  bool applies(std::string_view key) const;
  bool given(std::string_view key) const { return given_.contains(find(key)); }
  const std::string& text(std::string_view key) const { return value_of(*find(key)); }
  double real(std::string_view key) const;
  int integer(std::string_view key) const { return static_cast<int>(real(key)); }
  bool flag(std::string_view key) const { return text(key) == "1"; }
  void set(std::string_view key, std::string value) { given_[find(key)] = std::move(value); }

  /// The method and its arguments, for the head of a Stan CSV file.
  Settings method_settings() const;
  /// Every argument that applies, indented, as a run prints them first.
  std::string echo() const;
  /// The same as members of a JSON object.
  std::string json() const { return json_members(argument_tree()); }

 private:
  const Argument* find(std::string_view key) const;
  const std::string& value_of(const Argument& argument) const;
  /// A group itself, or the group that a Choice has chosen; otherwise null.
  const Argument* opened_by(const Argument& argument) const;
  void read(const std::string& word, std::vector<const Argument*>& open);
  void list(const Argument& group, const std::string& prefix, int depth);
  std::string json_members(const Argument& group) const;

  struct Entry {
    std::string key;
    const Argument* argument;
    int depth;
  };

  std::map<const Argument*, std::string> given_;
  /// The arguments that apply, in the order of the tree.
  std::vector<Entry> entries_;
};

/// Every argument that we honour, with its default.
std::string usage();
/// Every argument of the method, if it is one, in the layout that cmdstanr reads from "help-all".
std::optional<std::string> details_of(std::string_view method);

}  // namespace stanc::cmdstan
