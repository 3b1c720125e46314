#include "tape/native/body.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace stanc::native {
namespace {

/// For how many operations a value waits in a register, for each register of the processor.
constexpr std::size_t kWaitPerRegister = 4;

using Unary = double (*)(double);

/// The commonest functions take their argument in a register. Null for the others, which find theirs in
/// memory.
Unary library_function_of(const Primitive* function) {
  if (function == &primitive_of(Op::Exp)) return std::exp;
  if (function == &primitive_of(Op::Log)) return std::log;
  return nullptr;
}

}  // namespace

Body::Body(const Selection& selection, WaitingRoom& room, int lanes, int used_lanes)
    : selection_(selection),
      room_(room),
      lanes_(lanes),
      used_lanes_(used_lanes),
      values_(selection.operations.size()),
      next_uses_(selection.all_operands.size()) {
  for (auto index = static_cast<std::uint32_t>(values_.size()); index-- > 0;) {
    const Operation& operation = selection.operations[index];
    const auto operands = selection.operands(operation);
    for (std::size_t k = 0; k < operands.size(); ++k)
      next_uses_[operation.first_operand + k] = values_[operands[k]].next_use;
    for (const std::uint32_t operand : operands) values_[operand].next_use = index;
  }
}

void Body::write(VectorAssembler& out, const Surroundings& surroundings, std::size_t end) {
  out_ = &out;
  surroundings_ = surroundings;
  const std::size_t longest_wait = kWaitPerRegister * out.unit().registers;
  std::size_t next_call = index_;
  for (; index_ < end; ++index_) {
    const Operation& operation = selection_.operations[index_];
    while (next_call <= index_ || (next_call < end && !std::holds_alternative<operation::Call>(
                                                          selection_.operations[next_call].action)))
      ++next_call;
    // A call overwrites the registers, so one that is being written keeps none of its operands.
    const bool is_call = std::holds_alternative<operation::Call>(operation.action);
    const std::size_t horizon = std::min({end, next_call + 1, index_ + longest_wait});
    horizon_ = is_call ? index_ : horizon;

    operands_ = selection_.operands(operation);
    for (std::size_t k = 0; k < operands_.size(); ++k)
      values_[operands_[k]].next_use = next_uses_[operation.first_operand + k];
    std::visit([&](auto action) { write(action); }, operation.action);
    for (const std::uint32_t operand : operands_) release_unless_needed_soon(values_[operand]);
    horizon_ = horizon;
    release_unless_needed_soon(values_[index_]);
  }
}

void Body::release_unless_needed_soon(Value& value) {
  if (is_needed_soon(value) || value.lasts_through_loop) return;
  if (value.next_use == kNever) {
    if (value.waits_at) free_places_.push_back(*std::exchange(value.waits_at, {}));
  } else if (!value.address && !value.waits_at) {
    if (free_places_.empty()) free_places_.push_back(room_.take(lanes_));
    value.waits_at = free_places_.back();
    free_places_.pop_back();
    out_->store_lanes(in_scratch(*value.waits_at), *value.in_register);
  }
  value.in_register.reset();
}

Memory Body::memory(Address address) const {
  return doubles_at(surroundings_.bases[static_cast<std::size_t>(address.space)], address.offset);
}

Memory Body::in_scratch(std::uint32_t offset) const { return doubles_at(surroundings_.scratch, offset); }

bool Body::is_whole(Address address) const {
  return address.is_uniform() ? lanes_ == 1 : used_lanes_ == lanes_;
}

Float Body::load(Address address) {
  if (is_whole(address)) return out_->load_lanes(memory(address), lanes_);
  if (address.is_uniform()) return out_->broadcast(memory(address), lanes_);
  return out_->load_first(memory(address), lanes_, used_lanes_);
}

void Body::store(Address address, Float value) {
  is_whole(address) ? out_->store_lanes(memory(address), value)
                    : out_->store_first(memory(address), value, used_lanes_);
}

Float Body::in_register(std::size_t operand) {
  Value& value = values_[operands_[operand]];
  if (!value.in_register)
    value.in_register =
        value.waits_at ? out_->load_lanes(in_scratch(*value.waits_at), lanes_) : load(*value.address);
  return *value.in_register;
}

bool Body::stays_in_memory(std::size_t operand) const {
  const Value& value = values_[operands_[operand]];
  return !value.in_register && !is_needed_soon(value) && (value.waits_at || is_whole(*value.address));
}

FloatOrMemory Body::anywhere(std::size_t operand) {
  if (!stays_in_memory(operand)) return in_register(operand);
  const Value& value = values_[operands_[operand]];
  return value.waits_at ? in_scratch(*value.waits_at) : memory(*value.address);
}

Float Body::compute(BinaryOp op, Float a, FloatOrMemory b) {
  return std::visit([&](auto right) { return out_->compute(op, a, right); }, b);
}

Float Body::fused_product(FusedOp op, Float addend) {
  const std::size_t left = stays_in_memory(0) ? 1 : 0;
  const Float factor = in_register(left);
  return out_->compute(op, factor, anywhere(1 - left), addend);
}

Float Body::accumulated(Float total, bool subtracts) {
  if (operands_.size() == 2) return fused_product(subtracts ? FusedOp::NegMulAdd : FusedOp::MulAdd, total);
  return compute(subtracts ? BinaryOp::Sub : BinaryOp::Add, total, anywhere(0));
}

void Body::write(operation::Load load) {
  Value& value = values_[index_];
  value.address = load.from;
  value.lasts_through_loop = across_loop() != nullptr;
  if (value.lasts_through_loop) value.in_register = std::get<Float>(*across_loop());
}

void Body::write(operation::Store store) {
  this->store(store.to, in_register(0));
  Value& value = values_[operands_[0]];
  if (!value.address) value.address = store.to;
}

void Body::write(operation::Accumulate accumulate) {
  const auto [to, subtracts] = accumulate;
  if (across_loop() == nullptr) return store(to, accumulated(load(to), subtracts));
  const auto* place = std::get_if<Memory>(across_loop());
  const Float before = place != nullptr ? out_->load_lanes(*place, lanes_) : std::get<Float>(*across_loop());
  const Float after = used_lanes_ == lanes_
                          ? accumulated(before, subtracts)
                          : compute(subtracts ? BinaryOp::Sub : BinaryOp::Add, before, masked_term());
  place != nullptr ? out_->store_lanes(*place, after) : out_->move(before, after);
}

Float Body::masked_term() {
  const Float first = in_register(0);
  return out_->keep_first(operands_.size() == 2 ? compute(BinaryOp::Mul, first, anywhere(1)) : first,
                          used_lanes_);
}

void Body::write(operation::Call call) {
  const Unary direct = library_function_of(call.function);
  std::vector<Float> arguments;
  for (std::size_t k = 0; k < operands_.size(); ++k) arguments.push_back(in_register(k));
  for (const std::uint32_t operand : operands_) release_unless_needed_soon(values_[operand]);
  if (direct != nullptr)
    return set_result(out_->call_for_float(reinterpret_cast<const void*>(direct), {}, arguments));

  if (!call_arguments_) call_arguments_ = room_.take(kMaxPrimitiveArity);
  for (std::uint32_t k = 0; k < arguments.size(); ++k)
    out_->store(in_scratch(*call_arguments_ + k), arguments[k]);
  const Word list = out_->compute(WordOp::Add, surroundings_.scratch, in_scratch(*call_arguments_).offset);
  set_result(
      out_->call_for_float(reinterpret_cast<const void*>(call.function->evaluate), std::array{list}, {}));
}

void Body::write(operation::Select select) {
  const std::array x{in_register(0), in_register(1), in_register(2), in_register(3)};
  set_result(out_->select(select.relation, x[0], x[1], x[2], x[3]));
}

void Body::write(operation::SelectOrZero select) {
  const std::array x{in_register(0), in_register(1), in_register(2)};
  set_result(out_->select_or_zero(select.relation, x[0], x[1], select.when, x[2]));
}

void Body::write(UnaryOp op) { set_result(out_->compute(op, in_register(0))); }

void Body::write(BinaryOp op) {
  const std::size_t left = (op == BinaryOp::Add || op == BinaryOp::Mul) && stays_in_memory(0) ? 1 : 0;
  const Float first = in_register(left);
  set_result(compute(op, first, anywhere(1 - left)));
}

void Body::write(FusedOp op) { set_result(fused_product(op, in_register(2))); }

const FloatOrMemory* Body::across_loop() const {
  const auto places = surroundings_.across_loop;
  return !places.empty() && places[index_] ? &*places[index_] : nullptr;
}

}  // namespace stanc::native
