// Compiles a program from text, and evaluates it.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "complaint.hpp"
#include "eval/compile.hpp"
#include "graph/errors.hpp"
#include "io/data_set.hpp"
#include "types/front_end.hpp"

namespace stanc {

using Numbers = std::vector<double>;

inline std::shared_ptr<const checked::Program> checked_program(const std::string& text) {
  const FrontEndResult result = check_text(text);
  if (!result.program) throw std::logic_error(render(result.diagnostics, *result.sources));
  return result.program;
}

struct Compiled {
  explicit Compiled(const std::string& text, const std::string& json = "{}",
                    const CompileOptions& options = {})
      : model(compile(checked_program(text), DataSet::from_json(json), options)) {}

  double lp(const Numbers& point, bool jacobian = true) {
    gradient.resize(point.size());
    return model->log_density(jacobian)->gradient(point, gradient, &printed);
  }
  Numbers outputs(const Numbers& point = {}) {
    Numbers values(model->columns().size());
    model->output_writer()->write(point, values, {&rng, &printed});
    return values;
  }
  std::size_t region_count() const {
    std::vector<Site> regions;
    model->record(Computation::LogDensity, &regions);
    return regions.size();
  }

  std::unique_ptr<CompiledModel> model;
  Numbers gradient;
  std::string printed;
  Rng rng{1};
};

}  // namespace stanc

#define EXPECT_MENTIONS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)
