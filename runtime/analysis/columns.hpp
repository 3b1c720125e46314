// Ways to visit many columns of draws: on several threads, and in bounded memory.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "io/draws.hpp"

namespace stanc {

class FitFiles;

/// Takes a position in the list of columns, and that column's draws, chain after chain.
using ColumnVisitor = std::function<void(std::size_t position, std::span<const double> draws)>;

/// Visits each column once. Each thread makes its own visitor.
void for_each_column(const Draws& draws, std::span<const std::size_t> columns, int threads,
                     const std::function<ColumnVisitor()>& make_visitor);

constexpr std::size_t kSlabBytes = std::size_t{256} << 20;

/// As FitFiles::read_in_slabs(). `visit` also gets 0, 1, ... for the slab's columns.
void for_each_slab(FitFiles& files, std::span<const std::size_t> columns,
                   const std::function<void(const Draws& slab, std::span<const std::size_t> all)>& visit,
                   std::size_t slab_bytes = kSlabBytes);

}  // namespace stanc
