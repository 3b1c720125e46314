// The transforms as built-in functions.
#include <string>

#include "algebra/requirements.hpp"
#include "graph/checks.hpp"
#include "registry/registry.hpp"
#include "transforms/maps.hpp"

namespace stanc {
namespace {

constexpr std::string_view kArgument = "the argument";

using Constrainer = std::function<Value(const Call&, JacobianTerms&)>;

/// The pattern's signatures, and the same for arrays of the first argument.
SignatureSource over_arrays(std::string_view pattern) {
  return [pattern] {
    constexpr int kHighestRank = 7;
    std::vector<Signature> signatures;
    for (int rank = 0; rank <= kHighestRank; ++rank) {
      for (Signature& signature : expand_signatures(pattern)) {
        signature.arguments[0].array_rank = signature.result.array_rank = rank;
        signatures.push_back(std::move(signature));
      }
    }
    return signatures;
  };
}

void add_constraining(Registry& registry, const std::string& stem, const SignatureSource& signatures,
                      const Constrainer& constrainer) {
  const auto implementation = [constrainer](bool with_jacobian) {
    return [=](const Call& call) {
      JacobianTerms terms;
      Value result = constrainer(call, terms);
      if (with_jacobian && call.log_jacobian) *call.log_jacobian += sum(terms);
      return result;
    };
  };
  registry.add(stem + "_constrain", signatures, implementation(false));
  registry.add(stem + "_jacobian", signatures, implementation(true));
}

void add_elementwise(Registry& registry, const std::string& stem, std::string_view pattern,
                     Constraint (*constraint_of)(const Call&)) {
  const auto signatures = [pattern] { return expand_signatures(pattern); };
  add_constraining(registry, stem, signatures, [=](const Call& call, JacobianTerms& terms) {
    return constrain_elements(constraint_of(call), call[0], terms);
  });
  registry.add(stem + "_unconstrain", pattern, [=](const Call& call) {
    const Constraint constraint = constraint_of(call);
    check_elements(constraint, call[0], kArgument);
    return unconstrain_elements(constraint, call[0]);
  });
}

/// Maps each vector or matrix of the first argument to one of the given extent.
Value map_array(const Call& call, Extent extent, const std::function<RealMatrix(const RealMatrix&)>& map) {
  const Kind kind = call.result_type.kind;
  const Shape array = call[0].shape().first(call[0].array_rank());
  const Shape shape = array + (kind == Kind::Matrix ? Shape{extent.rows, extent.cols} : Shape{extent.rows});
  std::vector<Real> elements;
  elements.reserve(shape.count());
  for (std::size_t k = 0, count = array.count(); k < count; ++k)
    map(matrix_at(call[0], k)).as().flatten_into(elements);
  return {kind, shape, std::move(elements)};
}

/// The size of the constrained value: given by further arguments, or the free size plus what the map drops.
Extent constrained_extent(const StructureMap& map, const Call& call) {
  const Extent given = extent_of(call[0].kind(), call[0].shape());
  if (call.size() == 1) {
    const Extent of_single = map.free_extent({1, 1});
    return {given.rows + 1 - of_single.rows, given.cols + 1 - of_single.cols};
  }
  const Shape shape{decide_int(call[1].scalar()), decide_int(call.arguments.back().scalar())};
  const Extent extent{shape[0], shape[1]};
  const int needed = map.free_extent(extent).rows;
  if (call[0].shape().first(call[0].array_rank()).count() > 0) {
    require_size(given.rows, "the size of the vector", needed, "the number of free elements");
  }
  return extent;
}

void add_structure(Registry& registry, const std::string& stem, ConstraintKind constraint,
                   std::string_view constrain_pattern, std::string_view unconstrain_pattern) {
  add_constraining(
      registry, stem, over_arrays(constrain_pattern), [=](const Call& call, JacobianTerms& terms) {
        const StructureMap& map = *structure_map(constraint, call.result_type.kind);
        const Extent extent = constrained_extent(map, call);
        return map_array(call, extent,
                         [&](const RealMatrix& free) { return map.constrain(free, extent, terms); });
      });
  registry.add(stem + "_unconstrain", over_arrays(unconstrain_pattern), [=](const Call& call) {
    const StructureMap& map = *structure_map(constraint, call[0].kind());
    check_constraint({constraint}, call[0], kArgument);
    return map_array(call, map.free_extent(extent_of(call[0].kind(), call[0].shape())), map.unconstrain);
  });
}

}  // namespace

void add_transforms(Registry& registry) {
  using enum ConstraintKind;
  constexpr std::string_view kOneSetting =
      "real, real => real; T, real|T => T for T in "
      "array[1..8] real|array[0..7] vector|array[0..7] row_vector|array[0..7] matrix";
  constexpr std::string_view kTwoSettings =
      "real, real, real => real; T, real|T, real|T => T for T in "
      "array[1..8] real|array[0..7] vector|array[0..7] row_vector|array[0..7] matrix";
  add_elementwise(registry, "lower_bound", kOneSetting,
                  [](const Call& call) { return Constraint{.kind = Bounds, .lower = call[1]}; });
  add_elementwise(registry, "upper_bound", kOneSetting,
                  [](const Call& call) { return Constraint{.kind = Bounds, .upper = call[1]}; });
  add_elementwise(registry, "lower_upper_bound", kTwoSettings, [](const Call& call) {
    return Constraint{.kind = Bounds, .lower = call[1], .upper = call[2]};
  });
  add_elementwise(registry, "offset_multiplier", kTwoSettings, [](const Call& call) {
    return Constraint{.kind = Affine, .offset = call[1], .multiplier = call[2]};
  });

  constexpr std::string_view kVectors = "vector => vector";
  constexpr std::string_view kMatrices = "matrix => matrix";
  constexpr std::string_view kBoth = "vector => vector; matrix => matrix";
  add_structure(registry, "ordered", Ordered, kVectors, kVectors);
  add_structure(registry, "positive_ordered", PositiveOrdered, kVectors, kVectors);
  add_structure(registry, "simplex", Simplex, kVectors, kVectors);
  add_structure(registry, "unit_vector", UnitVector, kVectors, kVectors);
  add_structure(registry, "sum_to_zero", SumToZero, kBoth, kBoth);
  add_structure(registry, "stochastic_column", ColumnStochastic, kMatrices, kMatrices);
  add_structure(registry, "stochastic_row", RowStochastic, kMatrices, kMatrices);

  constexpr std::string_view kToSquare = "vector, int => matrix";
  constexpr std::string_view kToRectangle = "vector, int, int => matrix";
  constexpr std::string_view kToVector = "matrix => vector";
  add_structure(registry, "cholesky_factor_corr", CholeskyFactorCorr, kToSquare, kToVector);
  add_structure(registry, "cholesky_factor_cov", CholeskyFactorCov, kToRectangle, kToVector);
  add_structure(registry, "corr_matrix", CorrMatrix, kToSquare, kToVector);
  add_structure(registry, "cov_matrix", CovMatrix, kToSquare, kToVector);
}

}  // namespace stanc
