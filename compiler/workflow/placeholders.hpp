// Stand-ins for the outcomes that data for a prediction or a simulation lack.
#pragma once

#include "workflow/data_flow.hpp"

namespace stanc {

/// Adds valid values for the missing variables that may stand as variates, or be the sources of some. Returns
/// those variables. Throws as compile() does for any other fault of the data.
Slots add_placeholders(const checked::Program& program, DataSet& data);

/// New data that are filled in from the fitted ones may have other sizes, which the old outcomes do not suit.
DataSet without_stale_outcomes(const checked::Program& program, DataSet data, const DataSet& fitted);

}  // namespace stanc
