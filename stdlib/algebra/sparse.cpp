// Compressed sparse rows: values w, their columns v, and the start u of each row, all counting from 1.
#include <fmt/core.h>

#include "algebra/algebra.hpp"
#include "algebra/requirements.hpp"
#include "graph/checks.hpp"
#include "registry/registry.hpp"

namespace stanc {
namespace {

/// The arguments (m, n, w, v, u), checked, with positions counting from 0.
struct SparseRows {
  explicit SparseRows(const Call& call)
      : size{decide_int(call[0].scalar()), decide_int(call[1].scalar())}, values(call[2].reals()) {
    require_size(call[3].size(), "the size of v", values.size(), "the size of w");
    require_size(call[4].size(), "the size of u", size[0] + std::size_t{1},
                 "one more than the number of rows");
    for (const Real index : call[3].reals())
      columns.push_back(position(index, 0, size[1] - 1, "v", columns.size()));
    const int count = static_cast<int>(values.size());
    for (const Real index : call[4].reals()) {
      const bool is_last = starts.size() == static_cast<std::size_t>(size[0]);
      const int earliest = is_last ? count : starts.empty() ? 0 : starts.back();
      starts.push_back(position(index, earliest, starts.empty() ? 0 : count, "u", starts.size()));
    }
  }

  static int position(Real index, int first, int last, std::string_view name, std::size_t place) {
    const double given = decide(index);
    if (given > first && given <= last + 1.0) return static_cast<int>(given) - 1;
    throw EvaluationError(fmt::format("{}[{}] is {}, but must be in the range {} to {}", name, place + 1,
                                      given, first + 1, last + 1));
  }

  Shape size;
  Reals values;
  std::vector<int> columns;
  std::vector<int> starts;
};

Value times_vector(const Call& call) {
  const SparseRows a(call);
  const Reals x = call[5].reals();
  require_size(x.size(), "the size of the vector", a.size[1], "the number of columns");
  std::vector<Real> result;
  std::vector<Real> gathered;
  for (int i = 0; i < a.size[0]; ++i) {
    gathered.clear();
    for (int k = a.starts[i]; k < a.starts[i + 1]; ++k) gathered.push_back(x[a.columns[k]]);
    result.push_back(dot(a.values.subspan(a.starts[i], gathered.size()), gathered));
  }
  return Value::vector(std::move(result));
}

Value to_dense(const Call& call) {
  const SparseRows a(call);
  RealMatrix result(a.size[0], a.size[1]);
  for (int i = 0; i < a.size[0]; ++i) {
    for (int k = a.starts[i]; k < a.starts[i + 1]; ++k)
      result.set(i, a.columns[k], result(i, a.columns[k]) + a.values[k]);
  }
  return result.as();
}

Value extract(const Call& call) {
  const RealMatrix a(call[0]);
  std::vector<Real> values;
  std::vector<Real> columns;
  std::vector<Real> starts{1.0};
  for (int i = 0; i < a.rows(); ++i) {
    for (int j = 0; j < a.cols(); ++j) {
      if (decide(equal(a(i, j), 0.0)) != 0) continue;
      values.push_back(a(i, j));
      columns.emplace_back(j + 1.0);
    }
    starts.emplace_back(static_cast<double>(values.size() + 1));
  }
  const Shape count{static_cast<int>(values.size())};
  return Value::tuple({Value::vector(std::move(values)), Value(Kind::Int, count, std::move(columns)),
                       Value(Kind::Int, {a.rows() + 1}, std::move(starts))});
}

template <int Field>
Value extract_field(const Call& call) {
  return extract(call).fields()[Field];
}

}  // namespace

void add_sparse_matrices(Registry& registry) {
  registry.add("csr_matrix_times_vector", "int, int, vector, array[] int, array[] int, vector => vector",
               times_vector);
  registry.add("csr_to_dense_matrix", "int, int, vector, array[] int, array[] int => matrix", to_dense);
  registry.add("csr_extract", "matrix => tuple(vector, array[] int, array[] int)", extract);
  registry.add("csr_extract_w", "matrix => vector", extract_field<0>);
  registry.add("csr_extract_v", "matrix => array[] int", extract_field<1>);
  registry.add("csr_extract_u", "matrix => array[] int", extract_field<2>);
}

}  // namespace stanc
