// The readers behind DataSet::load(). Each adds its variables to `data`, and throws FileError if the text as
// a whole is malformed. A fault within one variable becomes that entry's problem.
#pragma once

#include <string>
#include <string_view>

#include "io/data_set.hpp"

namespace stanc {

/// These two stream the file, so that memory holds only the numbers.
void read_json_file(const std::string& path, DataSet& data);
void read_csv_table(const std::string& source, DataSet& data);
void read_json(std::string_view text, const std::string& source, DataSet& data);
void read_r_dump(std::string_view text, const std::string& source, DataSet& data);

/// The start of a user's text, quoted and fit for a message.
std::string excerpt(std::string_view text);

}  // namespace stanc
