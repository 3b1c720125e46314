// What the checker's rules for the built-ins that take functions look like as signatures.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stanc {

/// Each is written as to_string(Signature) would write it, with "..." for the arguments that are passed on to
/// a function. Empty for any other built-in.
std::vector<std::string> higher_order_signatures(std::string_view name);

}  // namespace stanc
