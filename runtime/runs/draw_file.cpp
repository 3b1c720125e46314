#include "runs/draw_file.hpp"

#include "graph/errors.hpp"

namespace stanc {

DrawFile::DrawFile(const Model& model, const ChainPlace& place, const DrawFileLayout& layout, Rng rng,
                   Listener listener)
    : writer_(model.output_writer()),
      csv_(place, layout.digits),
      rng_(rng),
      listener_(std::move(listener)),
      values_(model.columns().size()) {
  csv_.language_version();
  for (const auto& [key, value] : layout.settings) csv_.setting(key, value);
  csv_.header(layout.diagnostics, model.columns());
}

void DrawFile::write(Doubles diagnostics, Doubles point) {
  std::string printed;
  try {
    writer_->write(point, values_, {&rng_, listener_.print ? &printed : nullptr});
  } catch (const Rejection& rejection) {
    if (rejected_++ == 0) first_rejection_ = rejection.what();
  }
  if (!printed.empty() && !listener_.print(printed)) listener_.print = nullptr;
  csv_.row(diagnostics, values_);
}

}  // namespace stanc
