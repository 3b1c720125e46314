// Any file is a fit or a FileError, and a choice of columns holds what reading them all does.
#include "io/stan_csv.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <sys/mman.h>

#include "fuzz_target.hpp"

namespace stanc {
namespace {

bool same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

/// Every third column, last first.
std::vector<std::size_t> some_columns(std::size_t width) {
  std::vector<std::size_t> columns;
  for (std::size_t back = 0; back < width; back += 3) columns.push_back(width - 1 - back);
  return columns;
}

}  // namespace

void fuzz(std::string_view input) {
  // A file in memory, since writing to a disk would take most of the time.
  static const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("chain", 0));
  write_file(path, input);
  try {
    FitFiles fit(std::span(&path, 1));
    for (const std::string& column : fit.columns()) display_name(column);
    const std::vector<std::size_t> chosen = some_columns(fit.columns().size());
    const Draws some = fit.read(chosen, /*with_warmup=*/input.size() % 2 == 0);
    const Draws all = fit.read_all();
    std::size_t next = 0;
    const auto compare = [&](const Draws& part) {
      for (std::size_t k = 0; k < part.columns.size(); ++k) {
        require(std::ranges::equal(part.column(k), all.column(chosen[next++ % chosen.size()]), same_number),
                "a column is the same however it is read", part.columns[k]);
      }
    };
    compare(some);
    // Slabs this small pass through a temporary file, which is slow.
    if (input.size() % 7 == 0) fit.read_in_slabs(chosen, 4 * sizeof(double), compare);
  } catch (const FileError&) {
    return;
  }
}

}  // namespace stanc
