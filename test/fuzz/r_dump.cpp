// Any text is an R dump or a FileError, and each variable is usable or says why not.
#include "fuzz_target.hpp"
#include "io/data_formats.hpp"
#include "io/file.hpp"

namespace stanc {

void fuzz(std::string_view input) {
  DataSet data;
  try {
    read_r_dump(input, "data.R", data);
  } catch (const FileError&) {
    return;
  }
  for (const std::string& name : data.names()) {
    const DataEntry& entry = *data.find(name);
    if (!entry.problem.empty()) continue;
    const Shape& shape = entry.value.shape();
    require(data.read(name, {Kind::Real, shape}).reals().size() == shape.count(), "a value fills its shape",
            name);
  }
}

}  // namespace stanc
