// Containers built from sizes and a few values.
#include <array>
#include <string>

#include "containers/elements.hpp"
#include "graph/checks.hpp"
#include "math/elementwise.hpp"

namespace stanc {
namespace {

/// The first argument, repeated over the sizes that follow it.
Value repeat(const Call& call) {
  const Reals pattern = call[0].reals();
  const Shape shape = shape_from(call, 1, call.size() - 1) + call[0].shape();
  if (pattern.size() == 1) return {call.result_type.kind, shape, pattern.front()};
  Value result(call.result_type.kind, shape);
  const std::span<Real> reals = result.mutable_reals();
  for (auto out = reals.begin(); out != reals.end();) out = std::ranges::copy(pattern, out).out;
  return result;
}

Value repeat_column(const Call& call) {
  return build_matrix(call.result_type.kind, call[0].size(), decide_int(call[1].scalar()),
                      [&](int row, int) { return element_at(call[0], row); });
}

/// A sequence whose length is the first argument, with `element(i, length)` at each position from 0.
template <class Element>
Value sequence(const Call& call, Element element) {
  Value result(call.result_type.kind, shape_from(call, 0, 1));
  const std::span<Real> reals = result.mutable_reals();
  for (int i = 0; i < result.size(); ++i) reals[i] = element(i, result.size());
  return result;
}

Value zeros(const Call& call) { return {call.result_type.kind, shape_from(call, 0, 1), 0.0}; }
Value ones(const Call& call) { return {call.result_type.kind, shape_from(call, 0, 1), 1.0}; }

Value uniform_simplex(const Call& call) {
  check(call[0].scalar(), Domain::Positive, "the size");
  return sequence(call, [](int, int length) { return 1.0 / length; });
}

Value one_hot(const Call& call) {
  const Real hot = call[1].scalar();
  reject_if(logical_or(hot < 1, call[0].scalar() < hot), "the position", hot, "between 1 and the size");
  return sequence(call, [&](int i, int) { return equal(hot, i + 1); });
}

/// Whole numbers keep an even step, so they repeat or stop short of the upper end.
Real spaced_int(int i, int length, Real low, Real high) {
  const Real available = high - low + 1;
  const Real repeats = floor((length + available - 1) / available);
  return low + select(available < length, floor(i / repeats), i * floor((high - low) / (length - 1)));
}

Value linspaced(const Call& call) {
  const Real low = call[1].scalar();
  const Real high = call[2].scalar();
  check(low, Domain::Finite, "the lower end");
  check(high, Domain::Finite, "the upper end");
  reject_if(high < low, "the upper end", high, "at least the lower end");
  return sequence(call, [&](int i, int length) {
    if (call.result_type.kind == Kind::Int && length > 1) return spaced_int(i, length, low, high);
    return i + 1 == length ? high : low + i * ((high - low) / (length - 1));
  });
}

Value diagonal_matrix(Kind kind, const Value& diagonal) {
  static constexpr std::array<Real, 2> kZero{};
  const Reals zero = Reals(kZero).first(is_complex(kind) ? 2 : 1);
  return build_matrix(kind, diagonal.size(), diagonal.size(),
                      [&](int row, int col) { return row == col ? element_at(diagonal, row) : zero; });
}

Value identity_matrix(const Call& call) {
  return diagonal_matrix(Kind::Matrix, Value(Kind::Vector, shape_from(call, 0, 1), 1.0));
}

Value add_diag(const Call& call) {
  Value result = call[0];
  const int length = std::min(result.rows(), result.cols());
  const bool is_lone_number = call[1].shape().rank() == 0;
  if (!is_lone_number) check_same_shape({length}, call[1].shape());
  const std::span<Real> reals = result.mutable_reals();
  for (int i = 0; i < length; ++i) {
    const Reals addend = element_at(call[1], is_lone_number ? 0 : i);
    const std::size_t position = (result.cols() + std::size_t{1}) * i * addend.size();
    for (std::size_t part = 0; part < addend.size(); ++part) reals[position + part] += addend[part];
  }
  return result;
}

void add_repetitions(Registry& registry) {
  const SignatureSource arrays = [] {
    std::vector<Signature> signatures;
    for (const Signature& base : expand_signatures(
             "T => T for T in array[0..2] U for U in "
             "int|real|complex|vector|row_vector|matrix|complex_vector|complex_row_vector|complex_matrix")) {
      Signature signature = base;
      for (int sizes = 1; sizes <= 3; ++sizes) {
        signature.arguments.push_back({Kind::Int});
        ++signature.result.array_rank;
        signatures.push_back(signature);
      }
    }
    return signatures;
  };
  registry.add("rep_array", arrays, repeat);
  registry.add("rep_vector", "real, int => vector; complex, int => complex_vector", repeat);
  registry.add("rep_row_vector", "real, int => row_vector; complex, int => complex_row_vector", repeat);
  registry.add("rep_matrix",
               "real, int, int => matrix; complex, int, int => complex_matrix;"
               "row_vector, int => matrix; complex_row_vector, int => complex_matrix",
               repeat);
  registry.add("rep_matrix", "vector, int => matrix; complex_vector, int => complex_matrix", repeat_column);
}

/// The signatures of the sequence constructors that end in `suffix`.
struct SequenceType {
  const char* suffix;
  std::string_view from_size;
  std::string_view from_position;
  std::string_view from_ends;
};

constexpr SequenceType kSequenceTypes[] = {
    {"_int_array", "int => array[] int", "int, int => array[] int", "int, int, int => array[] int"},
    {"_array", "int => array[] real", "int, int => array[] real", "int, real, real => array[] real"},
    {"_vector", "int => vector", "int, int => vector", "int, real, real => vector"},
    {"_row_vector", "int => row_vector", "int, int => row_vector", "int, real, real => row_vector"},
};

}  // namespace

void add_constructors(Registry& registry) {
  add_repetitions(registry);
  for (const SequenceType& type : kSequenceTypes) {
    const std::string suffix = type.suffix;
    registry.add("zeros" + suffix, type.from_size, zeros);
    registry.add("ones" + suffix, type.from_size, ones);
    registry.add("one_hot" + suffix, type.from_position, one_hot);
    registry.add("linspaced" + suffix, type.from_ends, linspaced);
  }
  registry.add("uniform_simplex", "int => vector", uniform_simplex);
  registry.add("identity_matrix", "int => matrix", identity_matrix);
  registry.add("diag_matrix", "vector => matrix; complex_vector => complex_matrix",
               [](const Call& call) { return diagonal_matrix(call.result_type.kind, call[0]); });
  registry.add("add_diag",
               "matrix, real|vector|row_vector => matrix;"
               "complex_matrix, complex|complex_vector|complex_row_vector => complex_matrix",
               add_diag);
}

}  // namespace stanc
