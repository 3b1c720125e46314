#include "analysis/columns.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "graph/threads.hpp"
#include "io/stan_csv.hpp"

namespace stanc {

void for_each_column(const Draws& draws, std::span<const std::size_t> columns, int threads,
                     const std::function<ColumnVisitor()>& make_visitor) {
  // Neighbouring columns share cache lines, so they are gathered together.
  constexpr std::size_t kGroup = 8;
  const std::size_t rows = draws.common_rows();
  const std::size_t count = rows * draws.chains.size();
  std::atomic<std::size_t> next = 0;
  const auto work = [&](std::size_t /*thread*/) {
    const ColumnVisitor visit = make_visitor();
    std::vector<double> gathered(std::min(kGroup, columns.size()) * count);
    for (std::size_t first = 0; (first = next.fetch_add(kGroup)) < columns.size();) {
      const auto group = columns.subspan(first, std::min(kGroup, columns.size() - first));
      std::size_t draw = 0;
      for (const Chain& chain : draws.chains) {
        for (std::size_t row = 0; row < rows; ++row, ++draw) {
          const double* values = &chain.values[row * draws.columns.size()];
          for (std::size_t k = 0; k < group.size(); ++k) gathered[k * count + draw] = values[group[k]];
        }
      }
      for (std::size_t k = 0; k < group.size(); ++k)
        visit(first + k, std::span(gathered).subspan(k * count, count));
    }
  };
  for_each_on_threads(threads, std::min<std::size_t>(threads, (columns.size() + kGroup - 1) / kGroup), work);
}

void for_each_slab(FitFiles& files, std::span<const std::size_t> columns,
                   const std::function<void(const Draws&, std::span<const std::size_t>)>& visit,
                   std::size_t slab_bytes) {
  // A number is about as long in the file as in memory; the first slab then shows the true length.
  std::size_t column_bytes = files.bytes() / files.columns().size();
  while (!columns.empty()) {
    const std::size_t width = std::clamp<std::size_t>(slab_bytes / (column_bytes + 1), 1, columns.size());
    const Draws slab = files.read(columns.first(width));
    std::vector<std::size_t> all(width);
    std::iota(all.begin(), all.end(), 0);
    visit(slab, all);
    column_bytes = sizeof(double) * slab.common_rows() * slab.chains.size();
    columns = columns.subspan(width);
  }
}

}  // namespace stanc
