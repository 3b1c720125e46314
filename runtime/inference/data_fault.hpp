// How Model::explain_rejection() says that no point could have done better.
#pragma once

#include <string_view>

namespace stanc {

/// Ends the explanation of a failure that involves no parameter.
inline constexpr std::string_view kDataFault =
    "\nThis fails whatever the parameters or their initial values are: correct the data, or the statement.";

}  // namespace stanc
