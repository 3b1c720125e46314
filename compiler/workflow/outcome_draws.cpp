#include "workflow/outcome_draws.hpp"

#include <algorithm>
#include <cmath>

#include "graph/errors.hpp"
#include "parallel/threads.hpp"

namespace stanc {

void draw_outcomes(const Replicator& replicator, std::span<const std::vector<double>> points,
                   std::uint64_t seed, std::uint32_t series, int threads,
                   const std::function<void(std::size_t, const OutcomeDraw&)>& visit) {
  constexpr std::size_t kValuesToABatch = 200'000;
  const std::size_t width = replicator.elements().size();
  const std::size_t workers = std::min<std::size_t>(threads, points.size());
  const std::size_t batch_size = std::max(workers, kValuesToABatch / width);
  std::vector<Replicator::Drawer> drawers;
  drawers.reserve(workers);
  while (drawers.size() < workers) drawers.emplace_back(replicator);
  for (std::size_t first = 0; first < points.size(); first += batch_size) {
    std::vector<OutcomeDraw> batch(std::min(batch_size, points.size() - first), {std::vector<double>(width)});
    for_each_on_threads(threads, workers, [&](std::size_t worker) {
      for (std::size_t k = worker * batch.size() / workers; k < (worker + 1) * batch.size() / workers; ++k) {
        // The streams with small numbers are those of chains.
        Rng rng(seed, ((std::uint64_t{series} + 1) << 40) + first + k);
        try {
          drawers[worker].draw(points[first + k], rng, batch[k].replicates);
        } catch (const Rejection& rejection) {
          batch[k] = {std::vector<double>(width, NAN), rejection.what()};
        }
      }
    });
    for (std::size_t k = 0; k < batch.size(); ++k) visit(first + k, batch[k]);
  }
}

}  // namespace stanc
