#include "registry/prepared.hpp"

#include "containers/containers.hpp"
#include "distributions/categorical.hpp"

namespace stanc {

Preparation preparation_of(std::string_view name) {
  if (name == "categorical_rng") return prepare_categorical_rng;
  if (name == "categorical_logit_rng") return prepare_categorical_logit_rng;
  return name == "rank" ? prepare_rank : nullptr;
}

}  // namespace stanc
