// Drawing one of several categories, which count from 1.
#pragma once

#include "registry/prepared.hpp"

namespace stanc {

/// The category in which `position` falls.
Real category_at(Real position, Reals boundaries);

/// There is at least one weight. They need not sum to 1, and one of 0 is never drawn.
Real draw_category(Reals weights);
Real draw_category_by_logs(Reals log_weights);

/// The same draws from constants that do not change, each in a time that grows with the log of their number.
Prepared repeated_category_draw(Reals weights);
Prepared repeated_category_draw_by_logs(Reals log_weights);

}  // namespace stanc
