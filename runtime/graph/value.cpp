#include "graph/value.hpp"

#include <algorithm>
#include <cassert>

#include <fmt/format.h>

#include "graph/errors.hpp"
#include "graph/storage.hpp"

namespace stanc {
namespace {

std::size_t reals_in(Kind kind, const Shape& shape) {
  return kind == Kind::Tuple ? 0 : shape.count() * (is_complex(kind) ? 2 : 1);
}

Kind kind_of_row(Kind kind) {
  if (rank_of(kind) == 2) return is_complex(kind) ? Kind::ComplexRowVector : Kind::RowVector;
  return is_complex(kind) ? Kind::Complex : Kind::Real;
}

[[noreturn, gnu::noinline]] void refuse_dimension(int dim) {
  if (dim < 0) throw EvaluationError(fmt::format("a size is {}, but cannot be negative", dim));
  throw EvaluationError(fmt::format("the limit is {} dimensions", Shape::kMaxRank));
}

}  // namespace

Shape::Shape(std::span<const int> dims) {
  for (const int dim : dims) push_back(dim);
}

void Shape::push_back(int dim) {
  if (dim < 0 || rank_ == kMaxRank) refuse_dimension(dim);
  dims_[rank_++] = dim;
}

std::size_t Shape::count() const {
  double product = 1;
  for (const int dim : *this) product *= dim;
  if (product > kMaxCount) {
    throw EvaluationError(fmt::format("size {} is too large: the limit is {} elements",
                                      fmt::join(begin(), end(), " x "), kMaxCount));
  }
  return static_cast<std::size_t>(product);
}

Shape operator+(Shape outer, const Shape& inner) {
  for (const int dim : inner) outer.push_back(dim);
  return outer;
}

bool operator==(const Shape& a, const Shape& b) {
  // Comparing with a function keeps it from calling memcmp for one or two sizes.
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](int x, int y) { return x == y; });
}

Value::Value(Kind kind, const Shape& shape, Real fill)
    : shape_(shape), kind_(kind), count_(reals_in(kind, shape)), scalar_(fill) {
  if (!is_scalar() && count_ > 0) buffer_ = allocate_reals(count_, fill);
}

Value::Value(Kind kind, const Shape& shape, std::vector<Real> reals)
    : shape_(shape), kind_(kind), count_(reals_in(kind, shape)) {
  assert(reals.size() == count_);
  if (is_scalar()) {
    scalar_ = reals[0];
  } else if (count_ > 0) {
    const auto owner = std::make_shared<std::vector<Real>>(std::move(reals));
    buffer_ = std::shared_ptr<Real[]>(owner, owner->data());
  }
}

Value Value::integer(Real scalar) {
  Value result(scalar);
  result.kind_ = Kind::Int;
  return result;
}

Value Value::complex(Real real, Real imaginary) {
  Value result(Kind::Complex, {}, real);
  result.buffer_[1] = imaginary;
  return result;
}

Value Value::vector(std::vector<Real> reals) {
  const int length = static_cast<int>(reals.size());
  return {Kind::Vector, {length}, std::move(reals)};
}

Value Value::tuple(std::vector<Value> fields, const Shape& array_shape) {
  Value result(Kind::Tuple, array_shape);
  result.fields_ = std::move(fields);
  return result;
}

Value Value::array(std::span<const Value> elements) {
  const Value& first = elements.front();
  Value result(first.kind_, Shape{static_cast<int>(elements.size())} + first.shape_);
  Real* out = result.buffer_.get();
  for (const Value& element : elements) {
    if (!(element.shape_ == first.shape_)) {
      throw EvaluationError(fmt::format("an array's elements must have one size, but here are {} and {}",
                                        fmt::join(first.shape_, " x "), fmt::join(element.shape_, " x ")));
    }
    out = std::ranges::copy(element.reals(), out).out;
  }
  for (std::size_t k = 0; k < first.fields_.size(); ++k) {
    std::vector<Value> column;
    for (const Value& element : elements) column.push_back(element.fields_[k]);
    result.fields_.push_back(array(column));
  }
  return result;
}

int Value::rows() const {
  if (kind_ == Kind::RowVector || kind_ == Kind::ComplexRowVector) return 1;
  return shape_[array_rank()];
}

int Value::cols() const {
  if (kind_ == Kind::Vector || kind_ == Kind::ComplexVector) return 1;
  return shape_[shape_.rank() - 1];
}

std::span<Real> Value::mutable_reals() {
  if (buffer_.use_count() > 1) unshare();
  return {buffer_ ? buffer_.get() : &scalar_, count_};
}

void Value::unshare() {
  for (Value& field : fields_) field.unshare();
  if (buffer_.use_count() <= 1) return;
  auto copy = allocate_reals(count_);
  std::copy_n(buffer_.get(), count_, copy.get());
  buffer_ = std::move(copy);
}

Value Value::operator[](int index) const {
  Value result;
  for (int axis = 1; axis < shape_.rank(); ++axis) result.shape_.push_back(shape_[axis]);
  result.kind_ = array_rank() > 0 ? kind_ : kind_of_row(kind_);
  result.count_ = count_ / shape_[0];
  if (result.count_ > 0) {
    Real* start = buffer_.get() + static_cast<std::size_t>(index) * result.count_;
    if (result.is_scalar()) {
      result.scalar_ = *start;
    } else {
      result.buffer_ = std::shared_ptr<Real[]>(buffer_, start);
    }
  }
  for (const Value& field : fields_) result.fields_.push_back(field[index]);
  return result;
}

Value Value::slice(int start, int length) const {
  Value result;
  result.shape_ = shape_;
  result.shape_[0] = length;
  result.kind_ = kind_;
  const std::size_t stride = count_ == 0 ? 0 : count_ / shape_[0];
  result.count_ = stride * length;
  if (result.count_ > 0) result.buffer_ = std::shared_ptr<Real[]>(buffer_, buffer_.get() + stride * start);
  for (const Value& field : fields_) result.fields_.push_back(field.slice(start, length));
  return result;
}

Value Value::reshaped(Kind kind, const Shape& shape) const {
  assert(reals_in(kind, shape) == count_);
  const bool to_scalar = shape.rank() == 0 && kind <= Kind::Real;
  if (is_scalar() || to_scalar) return {kind, shape, reals()[0]};
  Value result = *this;
  result.kind_ = kind;
  result.shape_ = shape;
  return result;
}

bool Value::is_constant() const {
  return all_constant(reals()) && std::ranges::all_of(fields_, &Value::is_constant);
}

void Value::flatten_into(std::vector<Real>& out) const {
  out.insert(out.end(), reals().begin(), reals().end());
  for (const Value& field : fields_) field.flatten_into(out);
}

Value Value::refilled(Reals& source) const {
  Value result(kind_, shape_);
  std::ranges::copy(source.first(count_), result.mutable_reals().begin());
  source = source.subspan(count_);
  for (const Value& field : fields_) result.fields_.push_back(field.refilled(source));
  return result;
}

}  // namespace stanc
