// Between the public Array and the engine's values.
#pragma once

#include <string>

#include <mini_stanc.hpp>

#include "io/data_set.hpp"

namespace mini_stanc {

/// As a data file would give it: an array of reals, or a tuple of such. Throws Error if it is malformed.
stanc::Value file_value(const Array& array, const std::string& name);
/// Messages call the data `source`.
stanc::DataSet data_set(const Arrays& arrays, const std::string& source);
Array array_of(const stanc::Value& value);

}  // namespace mini_stanc
