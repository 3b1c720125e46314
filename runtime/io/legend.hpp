// What the head of a fit says of the meaning of its columns and data.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/hash.hpp"

namespace stanc {

/// The texts that the values of an int variable stand for.
struct Coding {
  std::string variable;
  int first_code = 1;
  std::vector<std::string> levels = {};
  /// The data variable that is its upper bound, if it has one.
  std::string count = {};
};

struct Legend {
  /// Each string is the variable of a coding, or empty.
  struct Meaning {
    bool is_int = false;
    std::string values = {};
    std::vector<std::string> indices = {};
  };

  std::vector<Coding> codings = {};
  /// The arguments of --impute.
  std::vector<std::string> imputed = {};
  /// Of the int parameters, and of the variables that a coding indexes.
  std::map<std::string, Meaning, std::less<>> meanings = {};
  /// The upper bounds of counts, by variable or else by column.
  std::map<std::string, int, std::less<>> count_limits = {};

  static Legend from(const std::map<std::string, std::string>& settings);
  std::vector<std::pair<std::string, std::string>> settings() const;

  /// How the fit's data were hashed.
  IrregularCells irregular_cells() const {
    return codings.empty() && imputed.empty() ? IrregularCells::Ignored : IrregularCells::Counted;
  }
  bool is_int(std::string_view column) const;
  /// "a[forest,2]" for "a.1.2", or empty if no index has a label.
  std::string labelled_name(std::string_view column) const;
  /// Its label, or else its digits.
  std::string value_text(std::string_view column, int value) const;
  std::optional<int> count_limit(std::string_view column) const;

 private:
  std::string level_text(const std::string& variable, int code) const;
};

}  // namespace stanc
