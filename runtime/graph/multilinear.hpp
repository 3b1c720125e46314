#pragma once

#include <vector>

#include "graph/real.hpp"

namespace stanc {

/// A second base for a Block that is linear in some of its inputs, such as a product.
class Multilinear {
 public:
  /// The outputs as scalar formulas, which show that.
  virtual std::vector<Real> written_out(Reals inputs) const = 0;

 protected:
  ~Multilinear() = default;
};

}  // namespace stanc
