// Named values from data and init files, and their conversion to the types that a program declares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/value.hpp"

namespace stanc {

/// A variable as its file gives it, before any declaration is known.
struct DataEntry {
  /// An array of Kind::Real with the file's dimensions, or a tuple of such.
  Value value;
  /// A file's path, or "--set".
  std::string source;
  /// Why the entry cannot be used, if so. It is an error only when a program asks for the variable.
  std::string problem;
  /// The number of rows, if this is a column of a CSV table.
  std::optional<int> table_rows;

  // With either of the next two there is a `problem`, until the cells are coded or imputed.
  /// Whether cells are missing. They are NaN.
  bool has_gaps = false;
  /// Of a column of text, in the order of their first use. The value holds positions among them.
  std::vector<std::string> labels = {};
  /// Whether they are instead in the order of their codes, which the user has chosen.
  bool labels_are_levels = false;
  /// How many of a column's cells come before its `problem`.
  std::size_t sound_cells = SIZE_MAX;
};

/// A declaration with its sizes evaluated. As in Value, the shape of a tuple's field begins with the
/// dimensions of the arrays around the tuple.
struct DataType {
  Kind kind = Kind::Real;
  Shape shape;
  std::vector<DataType> fields = {};
};

/// "[2,3]" for a position in Value::reals().
std::string subscript(const Shape& shape, std::size_t position);
/// The positions of a Value's elements in the order of R and of Stan CSV.
std::vector<std::uint32_t> first_index_fastest(const Shape& shape);

class DataSet {
 public:
  DataSet() = default;
  /// With no variables yet.
  explicit DataSet(std::string source) : sources_{std::move(source)} {}

  /// Reads Stan JSON, R dump and CSV files, told apart by their endings, and then assignments such as "K=3"
  /// or "w=[1, 2]", which override the files. A name that two files give differently is unusable. Throws
  /// FileError for a file that is missing or malformed. `find_held`, unless empty, may give a path's data.
  static DataSet load(std::span<const std::string> paths, std::span<const std::string> assignments = {},
                      const std::function<const DataSet*(const std::string&)>& find_held = {});
  static DataSet load(const std::string& path) { return load(std::span(&path, 1)); }
  static DataSet from_json(std::string_view text, const std::string& source = "data");

  /// Adds a variable. If it is there already with another value, it becomes unusable.
  void add(const std::string& name, DataEntry entry);

  void replace(const std::string& name, DataEntry entry) { entries_[name] = std::move(entry); }
  void erase(const std::string& name) { entries_.erase(name); }

  bool contains(std::string_view name) const { return find(name) != nullptr; }
  /// Null if there is no such variable.
  const DataEntry* find(std::string_view name) const;
  std::vector<std::string> names() const;
  /// The files that were read.
  const std::vector<std::string>& sources() const { return sources_; }

  /// The number of rows if `name` is a column of a CSV table. A size variable that the data leave out takes
  /// this value from a column that is declared with it.
  std::optional<int> table_rows(std::string_view name) const;

  /// The variable as declared, sharing this set's buffer. A variable with no elements may be absent, and a
  /// scalar and a container of one element stand for each other. Throws EvaluationError, naming the variable
  /// and its file, if it is missing (with a hint), unusable, of another size or not a valid int. Constraints
  /// are the caller's to check.
  Value read(std::string_view name, const DataType& type) const;

 private:
  std::map<std::string, DataEntry, std::less<>> entries_;
  std::vector<std::string> sources_;
};

}  // namespace stanc
