#include "eval/selection.hpp"

#include <algorithm>
#include <optional>

#include "graph/storage.hpp"
#include "parallel/threads.hpp"

namespace stanc::eval {
namespace {

Kind selected_kind(const Value& container, Selection selection) {
  const auto keeps = [&](int own_axis) {
    const std::size_t axis = container.array_rank() + own_axis;
    return axis >= selection.size() || !selection[axis].is_single;
  };
  const Kind kind = container.kind();
  const bool complex = is_complex(kind);
  if (rank_of(kind) == 0 || (keeps(0) && (rank_of(kind) == 1 || keeps(1)))) return kind;
  if (rank_of(kind) == 2 && keeps(0)) return complex ? Kind::ComplexVector : Kind::Vector;
  if (rank_of(kind) == 2 && keeps(1)) return complex ? Kind::ComplexRowVector : Kind::RowVector;
  return complex ? Kind::Complex : Kind::Real;
}

std::size_t offset_of(Real position) { return static_cast<std::size_t>(position.constant()); }

/// Reals that lie in a row.
struct Run {
  std::size_t offset;
  std::size_t length;
};

/// What single, constant indices choose among `count` Reals; nothing for any other selection.
std::optional<Run> as_run(std::size_t count, const int* dims, Selection selection) {
  Run run{0, count};
  for (const Axis& axis : selection) {
    if (!axis.is_single || !axis.start.is_constant()) return std::nullopt;
    run.length /= *dims++;
    run.offset += offset_of(axis.start) * run.length;
  }
  return run;
}

std::size_t count_selected(std::size_t count, const int* dims, Selection selection) {
  for (const Axis& axis : selection) count = count / *dims++ * axis.length;
  return count;
}

/// Calls visit(k, offset) for each constant position of the axis, where positions lie `stride` apart. Listed
/// positions may repeat, and are visited in order. A long range waits for memory, so threads share it.
template <class Visit>
void for_each_offset(const Axis& axis, std::size_t stride, const Visit& visit) {
  const std::size_t length = axis.length;
  if (axis.listed.empty()) {
    const std::size_t start = offset_of(axis.start);
    for_each_piece(0, length, kFewestMappedReals, [=](std::size_t begin, std::size_t end) {
      for (std::size_t k = begin; k < end; ++k) visit(k, (start + k) * stride);
    });
  } else {
    for (std::size_t k = 0; k < length; ++k) visit(k, offset_of(axis.listed[k]) * stride);
  }
}

/// Writes the selected Reals of `source`, whose dimensions begin at `dims`, and moves `out` past them.
void gather_reals(Reals source, const int* dims, Selection selection, Real*& out) {
  if (selection.empty()) {
    out = std::ranges::copy(source, out).out;
    return;
  }
  const Axis& axis = selection.front();
  const std::size_t size = *dims;
  const std::size_t stride = source.size() / size;
  const auto gather_at = [&](std::size_t position, Real*& into) {
    gather_reals(source.subspan(position * stride, stride), dims + 1, selection.subspan(1), into);
  };
  const std::optional<Run> run = as_run(stride, dims + 1, selection.subspan(1));
  if (run && run->length == 1 && axis.is_constant()) {
    // A matrix's column, or a vector at many indices.
    for_each_offset(axis, stride, [to = out, from = &source[run->offset]](std::size_t k, std::size_t offset) {
      to[k] = from[offset];
    });
    out += axis.length;
    return;
  }
  std::vector<Real> candidates, choices;
  for (int k = 0; k < axis.length; ++k) {
    const Real position = axis[k];
    if (position.is_constant()) {
      gather_at(offset_of(position), out);
    } else if (stride == 1) {
      *out++ = pick(position, source);
    } else {
      if (candidates.empty()) {
        candidates.resize(size * count_selected(stride, dims + 1, selection.subspan(1)));
        Real* next = candidates.data();
        for (std::size_t j = 0; j < size; ++j) gather_at(j, next);
        choices.resize(size);
      }
      const std::size_t width = candidates.size() / size;
      for (std::size_t element = 0; element < width; ++element) {
        for (std::size_t j = 0; j < size; ++j) choices[j] = candidates[j * width + element];
        *out++ = pick(position, choices);
      }
    }
  }
}

/// A varying position writes to every element, on the condition that it is the one meant.
struct Scatter {
  Frame& frame;
  checked::Slot slot;
  Value& container;

  void write(std::size_t offset, std::size_t count, const int* dims, Selection selection, Reals source,
             Real condition) const {
    if (selection.empty()) return write_all(offset, source, condition);
    const Axis& axis = selection.front();
    const std::size_t stride = count / *dims;
    const std::size_t width = source.size() / axis.length;
    const std::optional<Run> run = as_run(stride, dims + 1, selection.subspan(1));
    if (run && width == 1 && axis.is_constant() && condition.is(1) && !frame.is_journaled(slot)) {
      Real* const first = container.mutable_reals().data() + offset + run->offset;
      for_each_offset(axis, stride, [&](std::size_t k, std::size_t place) { first[place] = source[k]; });
      return;
    }
    for (int k = 0; k < axis.length; ++k) {
      const auto write_at = [&](std::size_t position, Real where) {
        write(offset + position * stride, stride, dims + 1, selection.subspan(1),
              source.subspan(k * width, width), where);
      };
      if (axis[k].is_constant()) {
        write_at(offset_of(axis[k]), condition);
        continue;
      }
      for (int j = 0; j < *dims; ++j) {
        const Real is_meant = equal(axis[k], j);
        write_at(j, condition.is(1) ? is_meant : logical_and(condition, is_meant));
      }
    }
  }

  void write_all(std::size_t offset, Reals source, Real condition) const {
    if (condition.is(1)) return frame.write(slot, container, offset, source);
    for (const Real real : source) {
      const Real merged = merge(condition, real, container.reals()[offset]);
      frame.write(slot, container, offset++, {&merged, 1});
    }
  }
};

}  // namespace

Shape selected_shape(const Shape& shape, Selection selection) {
  Shape kept;
  for (const Axis& axis : selection) {
    if (!axis.is_single) kept.push_back(axis.length);
  }
  return kept + shape.without_first(static_cast<int>(selection.size()));
}

Value gather(const Value& container, Selection selection) {
  const Axis& first = selection.front();
  if (first.listed.empty() && first.start.is_constant()) {
    const int start = static_cast<int>(first.start.constant());
    if (selection.size() == 1)
      return first.is_single ? container[start] : container.slice(start, first.length);
    if (first.is_single) return gather(container[start], selection.subspan(1));
  }
  const Shape shape = selected_shape(container.shape(), selection);
  if (container.kind() == Kind::Tuple) {
    std::vector<Value> fields;
    for (const Value& field : container.fields()) fields.push_back(gather(field, selection));
    return Value::tuple(std::move(fields), shape);
  }
  Value result(selected_kind(container, selection), shape);
  if (!result.reals().empty()) {
    Real* out = result.mutable_reals().data();
    gather_reals(container.reals(), container.shape().begin(), selection, out);
  }
  return result;
}

void scatter(Frame& frame, checked::Slot slot, Value& container, Selection selection, const Value& source) {
  for (std::size_t k = 0; k < source.fields().size(); ++k) {
    scatter(frame, slot, container.fields()[k], selection, source.fields()[k]);
  }
  if (source.reals().empty()) return;
  Scatter{frame, slot, container}.write(0, container.reals().size(), container.shape().begin(), selection,
                                        source.reals(), 1.0);
}

}  // namespace stanc::eval
