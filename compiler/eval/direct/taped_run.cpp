// Runs a taped fragment: gathers its inputs, and puts its results on the stack.
#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "eval/direct/taped_fragment.hpp"
#include "graph/recorder.hpp"
#include "graph/stack_runs.hpp"
#include "parallel/ranks.hpp"
#include "parallel/threads.hpp"

namespace stanc::eval::direct {
namespace {

/// In nanoseconds. Each part has its own total, so the parts decide the rounding, and threads do not.
constexpr double kPartCost = 40'000;
/// A part pushes a partial for each, which is to be little of its work.
constexpr double kCostToASharedInput = 100;

/// to[k × stride + lane] = rows[lane][offset + k], for four of each.
void transpose_square(const double* const* rows, std::size_t offset, double* to, std::size_t stride) {
  const simd::Pack a = simd::load(rows[0] + offset), b = simd::load(rows[1] + offset),
                   c = simd::load(rows[2] + offset), d = simd::load(rows[3] + offset);
  const simd::Pack even_ab = __builtin_shufflevector(a, b, 0, 4, 2, 6),
                   odd_ab = __builtin_shufflevector(a, b, 1, 5, 3, 7),
                   even_cd = __builtin_shufflevector(c, d, 0, 4, 2, 6),
                   odd_cd = __builtin_shufflevector(c, d, 1, 5, 3, 7);
  simd::store(to, __builtin_shufflevector(even_ab, even_cd, 0, 1, 4, 5));
  simd::store(to + stride, __builtin_shufflevector(odd_ab, odd_cd, 0, 1, 4, 5));
  simd::store(to + 2 * stride, __builtin_shufflevector(even_ab, even_cd, 2, 3, 6, 7));
  simd::store(to + 3 * stride, __builtin_shufflevector(odd_ab, odd_cd, 2, 3, 6, 7));
}

/// to[k][lane] = rows[lane][offset + k]. The rows are likely to go on at the same pace in the next tile.
void transpose(Real* const* rows, std::ptrdiff_t offset, std::size_t length, std::size_t lanes,
               Real* __restrict to) {
  constexpr std::size_t kLine = 8;
  const std::uintptr_t ahead =
      (reinterpret_cast<std::uintptr_t>(rows[1]) - reinterpret_cast<std::uintptr_t>(rows[0])) * lanes;
  for (std::size_t first = 0; first < lanes; first += kLine) {
    std::array<const double*, kLine> block;
    for (std::size_t lane = 0; lane < kLine; ++lane)
      block[lane] = reinterpret_cast<const double*>(rows[first + lane] + offset);
    for (std::size_t k = 0; k < length; ++k)
      __builtin_prefetch(reinterpret_cast<const char*>(block[0] + k * kLine) + ahead);
    double* const corner = reinterpret_cast<double*>(to) + first;
    std::size_t k = 0;
    for (; k + simd::kWidth <= length; k += simd::kWidth) {
      transpose_square(&block[0], k, corner + k * lanes, lanes);
      transpose_square(&block[simd::kWidth], k, corner + k * lanes + simd::kWidth, lanes);
    }
    for (; k < length; ++k) {
#pragma GCC unroll 8
      for (std::size_t lane = 0; lane < kLine; ++lane) corner[k * lanes + lane] = block[lane][k];
    }
  }
}

}  // namespace

struct TapedFragment::Worker {
  explicit Worker(const TapedFragment& owner)
      : workspace(owner.tape()),
        addresses(owner.anchors_.size() * owner.lanes_),
        inputs(owner.input_count_),
        boxes(owner.active_end_),
        shared_slopes(owner.shared_active_end_),
        outputs(owner.tape().output_count()),
        adjoints(owner.active_end_) {}

  Workspace workspace;
  std::vector<Real*> addresses;
  std::vector<Real> inputs;
  /// The active inputs as they were loaded.
  std::vector<Real> boxes;
  std::vector<double> shared_slopes;
  std::vector<double> outputs, adjoints;
  std::array<Cell, Routine::kScratchCells> scratch = {};
};

/// One machine's: its own, and one for each thread that has helped it at the same time.
class TapedFragment::Workers : public std::enable_shared_from_this<Workers> {
 public:
  explicit Workers(const TapedFragment& fragment) : owner(fragment.shared_from_this()), own(fragment) {}

  std::unique_ptr<Worker> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<Worker>(*owner);
    std::unique_ptr<Worker> worker = std::move(idle_.back());
    idle_.pop_back();
    return worker;
  }
  void give_back(std::unique_ptr<Worker> worker) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(worker));
  }

  std::shared_ptr<const TapedFragment> owner;
  Worker own;

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Worker>> idle_;
};

/// Keeps the inputs alone, and runs the tape forward again before it runs it back.
class TapedFragment::Replay : public AdjointStack::Step {
 public:
  explicit Replay(std::shared_ptr<Workers> workers) : workers_(std::move(workers)) {
    const TapedFragment& owner = *workers_->owner;
    const Worker& worker = workers_->own;
    changeable_.reserve(owner.changeable_end_);
    changeable_.assign(worker.boxes.begin(), worker.boxes.end());
    changeable_.insert(changeable_.end(), worker.inputs.begin() + owner.active_end_,
                       worker.inputs.begin() + owner.changeable_end_);
    addresses_.assign(worker.addresses.data(),
                      worker.addresses.data() + owner.constant_anchors_ * owner.lanes_);
  }

  void reverse(NodeId first, const double* values, double* adjoints) override {
    const TapedFragment& owner = *workers_->owner;
    Worker& worker = workers_->own;
    copy_values(changeable_, values, reinterpret_cast<double*>(worker.inputs.data()));
    std::ranges::copy(addresses_, worker.addresses.begin());
    owner.gather(worker, std::span(owner.inputs_).subspan(owner.first_constant_port_), 0, values);
    if (!worker.workspace.forward(as_doubles(worker.inputs), worker.outputs))
      throw EvaluationError("a statement failed when it was repeated for its gradient");
    worker.workspace.reverse({adjoints + first, worker.outputs.size()}, worker.adjoints);
    add_to_adjoints(Reals(changeable_).first(owner.active_end_), 1, worker.adjoints.data(), adjoints);
  }

 private:
  std::shared_ptr<Workers> workers_;
  std::vector<Real> changeable_;
  std::vector<Real*> addresses_;
};

TapedFragment::Workers& TapedFragment::workers_of(Machine& machine) const {
  return machine.state<Workers>(state_, *this);
}

bool TapedFragment::locate(Worker& worker, Cell* cells, std::int64_t row) const {
  return locator_(cells, worker.scratch.data(), row, worker.addresses.data()) != 0;
}

void TapedFragment::gather(Worker& worker, std::span<const Port> ports, std::int64_t row,
                           const double* values) const {
  for (const Port& port : ports) {
    Real* const* const from = &worker.addresses[std::size_t{port.anchor} * lanes_];
    Real* const to = &(port.is_active ? worker.boxes : worker.inputs)[port.position];
    if (port.kind == Port::Kind::Real && port.lanes == 1) {
      std::copy_n(*from + port.offset, port.length, to);
    } else if (port.kind == Port::Kind::Real) {
      transpose(from, port.offset, port.length, port.lanes, to);
    } else if (port.kind == Port::Kind::Word) {
      *to = static_cast<double>(reinterpret_cast<const Cell*>(*from)[port.offset]);
    } else {
      for (std::uint32_t lane = 0; lane < port.lanes; ++lane) to[lane] = static_cast<double>(row + lane);
    }
    if (port.is_active)
      copy_values({to, std::size_t{port.length} * port.lanes}, values,
                  reinterpret_cast<double*>(&worker.inputs[port.position]));
  }
}

bool TapedFragment::run_for_outputs(Machine& machine, Workers& workers, std::int64_t row) const {
  Worker& worker = workers.own;
  if (!locate(worker, machine.cells().data(), row)) return false;
  gather(worker, inputs_, row, active_end_ > 0 ? current_stack->top().values : nullptr);
  std::unique_ptr<Replay> replay =
      has_active_output_ ? std::make_unique<Replay>(workers.shared_from_this()) : nullptr;
  const Effects effects = immediate_effects;
  const Rng rng = effects.rng != nullptr ? *effects.rng : Rng();
  bool passes = false;
  try {
    passes = worker.workspace.forward(as_doubles(worker.inputs), worker.outputs, effects);
  } catch (const EvaluationError&) {
    // The interpreter meets it again, and can say where.
  }
  if (!passes) {
    if (effects.rng != nullptr) *effects.rng = rng;
    return false;
  }

  const NodeId first = replay ? current_stack->add_variables(worker.outputs, std::move(replay)) : 0;
  const auto output = [&](std::uint32_t position, bool is_active) {
    return is_active ? Real::of_node(first + position) : Real(worker.outputs[position]);
  };
  for (const Port& port : stores_) {
    Real* const* const to = &worker.addresses[std::size_t{port.anchor} * lanes_];
    if (port.kind == Port::Kind::Word) {
      (*to)[port.offset] = std::bit_cast<Real>(static_cast<Cell>(worker.outputs[port.position]));
    } else if (lanes_ == 1) {
      Real* const run = *to + port.offset;
      for (std::uint32_t k = 0; k < port.length; ++k) run[k] = output(port.position + k, port.is_active);
    } else {
      for (std::uint32_t lane = 0; lane < lanes_; ++lane)
        to[lane][port.offset] = output(port.position + lane, port.is_active);
    }
  }
  if (!fragment_->term.is(0))
    machine.add_to_target(output(static_cast<std::uint32_t>(worker.outputs.size() - 1), has_active_output_));
  return true;
}

/// The partials are those in the shared inputs, and then each tile's own.
std::optional<double> TapedFragment::sum_part(Worker& worker, Cell* cells, const double* values,
                                              std::int64_t row, std::int64_t tiles,
                                              AdjointStack::Partial* partials) const {
  double total = 0;
  std::ranges::fill(worker.shared_slopes, 0);
  double* const shared = worker.shared_slopes.data();
  const double* const adjoints = worker.adjoints.data();
  AdjointStack::Partial* next = partials + shared_active_end_;
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    if (!locate(worker, cells, row + tile * lanes_)) return std::nullopt;
    gather(worker, tile == 0 ? inputs_ : row_inputs_, row + tile * lanes_, values);
    try {
      total += worker.workspace.gradient(as_doubles(worker.inputs), worker.adjoints);
    } catch (const EvaluationError&) {
      return std::nullopt;
    }
    if (!std::isfinite(total)) return std::nullopt;
#pragma omp simd
    for (std::uint32_t k = 0; k < shared_active_end_; ++k) shared[k] += adjoints[k];
    for (std::uint32_t k = shared_active_end_; k < active_end_; ++k)
      *next++ = {adjoints[k], AdjointStack::id_of(worker.boxes[k])};
  }
  for (std::uint32_t k = 0; k < shared_active_end_; ++k)
    partials[k] = {shared[k], AdjointStack::id_of(worker.boxes[k])};
  partials->operand |= AdjointStack::kFirst;
  return total;
}

std::int64_t TapedFragment::rows_to_a_part() const {
  return rows_to_a_tile() *
         (is_term_ ? 1 + static_cast<std::int64_t>(
                             std::max(kPartCost, kCostToASharedInput * shared_active_end_) / tape().cost())
                   : 1);
}

/// Each part pushes one variable. Returns how many tiles are done.
std::int64_t TapedFragment::add_terms(Machine& machine, std::int64_t first, std::int64_t tiles) const {
  Workers& workers = workers_of(machine);
  const std::int64_t part_size = rows_to_a_part() / lanes_;
  const std::int64_t parts = (tiles + part_size - 1) / part_size;
  const auto tiles_before = [&](std::int64_t part) { return std::min(tiles, part * part_size); };
  const auto partials_before = [&](std::int64_t part) {
    return part * shared_active_end_ + tiles_before(part) * (active_end_ - shared_active_end_);
  };
  current_stack->reserve(parts, partials_before(parts));
  AdjointStack::Top& top = current_stack->top();

  std::atomic<std::int64_t> first_failed = parts;
  const auto run_part = [&](Worker& worker, std::int64_t part) {
    const std::optional<double> total =
        sum_part(worker, machine.cells().data(), top.values, first + tiles_before(part) * lanes_,
                 tiles_before(part + 1) - tiles_before(part), top.next + partials_before(part));
    top.values[top.size + part] = total.value_or(0);
    std::int64_t known = first_failed;
    while (!total && part < known && !first_failed.compare_exchange_weak(known, part)) {
    }
  };
  Ranks* const ranks = machine.routine().settings.ranks;
  const int sharers = ranks != nullptr && parts >= ranks->size() ? ranks->size() : 1;
  const auto first_part = [&](int rank) { return parts * rank / sharers; };
  const int own_rank = sharers > 1 ? ranks->rank() : 0;
  if (parts == 1) {
    run_part(workers.own, 0);
  } else {
    for_each_piece(first_part(own_rank), first_part(own_rank + 1), 1, [&](std::size_t piece, std::size_t) {
      const auto part = static_cast<std::int64_t>(piece);
      if (part > first_failed) return;
      std::unique_ptr<Worker> worker = workers.take();
      run_part(*worker, part);
      workers.give_back(std::move(worker));
    });
  }
  // Every rank ends with the same stack.
  for (int rank = 0; sharers > 1 && rank < sharers; ++rank) {
    const std::int64_t begin = first_part(rank), end = first_part(rank + 1);
    std::int64_t failed = first_failed;
    ranks->broadcast(std::as_writable_bytes(std::span(&failed, 1)), rank);
    ranks->broadcast(std::as_writable_bytes(std::span(top.values + top.size + begin, end - begin)), rank);
    ranks->broadcast(
        std::as_writable_bytes(std::span(top.next + partials_before(begin), top.next + partials_before(end))),
        rank);
    first_failed = std::min<std::int64_t>(first_failed, failed);
  }

  const std::int64_t done = first_failed;
  const auto first_variable = static_cast<NodeId>(top.size);
  top.size += done;
  top.next += partials_before(done);
  for (NodeId part = 0; part < done; ++part) machine.add_to_target(Real::of_node(first_variable + part));
  return tiles_before(done);
}

bool TapedFragment::run(Machine& machine, std::int64_t row) const {
  return is_term_ ? add_terms(machine, row, 1) == 1 : run_for_outputs(machine, workers_of(machine), row);
}

std::int64_t TapedFragment::run_rows(Machine& machine, std::int64_t first, std::int64_t last) const {
  const std::int64_t tiles = (last - first + 1) / lanes_;
  if (is_term_) {
    // Nothing reads the target, and no further term can make it finite again.
    if (!std::isfinite(current_stack->value(machine.real(*machine.routine().target)))) return last + 1;
    return first + add_terms(machine, first, tiles) * lanes_;
  }
  Workers& workers = workers_of(machine);
  std::int64_t row = first;
  while (row + rows_to_a_tile() - 1 <= last && run_for_outputs(machine, workers, row))
    row += rows_to_a_tile();
  return row;
}

}  // namespace stanc::eval::direct
