#include "analysis/columns.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "io/stan_csv.hpp"
#include "parallel/threads.hpp"

namespace stanc {

void for_each_column(const Draws& draws, std::span<const std::size_t> columns, int threads,
                     const std::function<ColumnVisitor()>& make_visitor) {
  const std::size_t rows = draws.common_rows();
  const std::size_t count = rows * draws.chains.size();
  // Neighbouring columns share cache lines, so they are gathered together, unless they are very long.
  const std::size_t group_size = count < 1'000'000 ? 8 : 1;
  // A visitor works on about ten copies of a column, and all threads together get as much room as a slab.
  const std::size_t room = kSlabBytes / ((10 + group_size) * sizeof(double) * (count + 1));
  const std::size_t jobs = std::min({static_cast<std::size_t>(threads), std::max<std::size_t>(room, 1),
                                     (columns.size() + group_size - 1) / group_size});
  std::atomic<std::size_t> next = 0;
  const auto work = [&](std::size_t /*thread*/) {
    const ColumnVisitor visit = make_visitor();
    std::vector<double> gathered(std::min(group_size, columns.size()) * count);
    for (std::size_t first = 0; (first = next.fetch_add(group_size)) < columns.size();) {
      const auto group = columns.subspan(first, std::min(group_size, columns.size() - first));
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
  for_each_on_threads(threads, jobs, work);
}

void for_each_slab(FitFiles& files, std::span<const std::size_t> columns,
                   const std::function<void(const Draws&, std::span<const std::size_t>)>& visit,
                   std::size_t slab_bytes) {
  files.read_in_slabs(columns, slab_bytes, [&](const Draws& slab) {
    std::vector<std::size_t> all(slab.columns.size());
    std::iota(all.begin(), all.end(), 0);
    visit(slab, all);
  });
}

}  // namespace stanc
