// Generalised linear models: a plain distribution of a linear predictor.
#pragma once

namespace stanc {

class Registry;

void add_glms(Registry& registry);

}  // namespace stanc
