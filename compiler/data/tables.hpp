// Matches the columns of tables to the variables that a program declares.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/data_set.hpp"
#include "io/legend.hpp"
#include "types/checked_program.hpp"

namespace stanc {

struct MatchedData {
  DataSet data;
  std::vector<Coding> codings = {};
};

/// Gives the variables their columns: under names that differ in case, several to a matrix, and with codes in
/// the place of text. The codes of `fitted` stay as they were. Throws EvaluationError.
MatchedData match_tables(const checked::Program& program, DataSet data, std::span<const Coding> fitted = {});

/// Two levels that may be one, typed in two ways.
std::optional<std::pair<std::string, std::string>> find_lookalikes(const Coding& coding);

/// "site: 1 = east, 2 = north"
std::string describe(const Coding& coding);

}  // namespace stanc
