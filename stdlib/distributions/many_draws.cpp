#include "distributions/many_draws.hpp"

#include <array>

#include "distributions/distribution.hpp"
#include "graph/errors.hpp"

namespace stanc {
namespace {

/// Where a parameter's elements lie among the inputs. A scalar has a step of 0.
struct Source {
  std::size_t start = 0;
  std::size_t step = 0;
};
using Sources = std::array<Source, Distribution::kMaxParameters>;

class ManyDraws final : public CopyableBlock<ManyDraws> {
 public:
  ManyDraws(Sampler sampler, const Sources& sources) : sampler_(sampler), sources_(sources) {}

  std::string name() const override { return "draw"; }
  bool has_effects() const override { return true; }
  bool differentiable() const override { return false; }

  void forward(Doubles inputs, MutableDoubles outputs, Effects& effects) override {
    if (effects.rng == nullptr) throw EvaluationError("random numbers cannot be drawn here");
    std::array<double, Distribution::kMaxParameters> arguments{};
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      for (std::size_t k = 0; k < arguments.size(); ++k)
        arguments[k] = inputs[sources_[k].start + i * sources_[k].step];
      outputs[i] = sampler_(arguments.data(), *effects.rng);
    }
  }

 private:
  Sampler sampler_;
  Sources sources_;
};

}  // namespace

std::vector<Real> draw_many(Sampler sampler, std::span<const Value> parameters, std::size_t count) {
  Sources sources;
  std::vector<Real> inputs;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    sources[k] = {inputs.size(), parameters[k].is_scalar() ? 0U : 1U};
    parameters[k].flatten_into(inputs);
  }
  return call(std::make_unique<ManyDraws>(sampler, sources), inputs, count);
}

}  // namespace stanc
