// How transformed data depend on the data.
#pragma once

#include <cstdint>
#include <set>
#include <span>

#include "eval/frame.hpp"
#include "eval/observer.hpp"
#include "factors/trace.hpp"
#include "io/data_set.hpp"

namespace stanc {

using Slots = std::set<checked::Slot>;

/// A run of the transformed data block in which some variables of the data are inputs.
struct DataFlow {
  /// It has no coordinates and no output. Conditions follow the data, and are listed as its decisions.
  factors::Trace trace;
  /// Every variable of both blocks.
  eval::Frame variables;
};

/// `observer` may be null. Throws as compile() does.
DataFlow trace_data(const checked::Program& program, const DataSet& data, std::uint64_t seed,
                    const Slots& inputs, eval::Observer* observer = nullptr);

/// The variables of the data from which one of the transformed data may be computed, by the program's text.
/// A variable of the data is its own source.
Slots sources_of(const checked::Program& program, checked::Slot variable);

/// The data and transformed data of which a block reads more than the size.
Slots values_read_by(const checked::Program& program, checked::Origin block);
/// The same for the parameters, the transformed parameters and the model.
Slots values_read_by_density(const checked::Program& program);

/// Of a variable of the data or transformed data.
const checked::Statement& declaration_of(const checked::Program& program, checked::Slot slot);

}  // namespace stanc
