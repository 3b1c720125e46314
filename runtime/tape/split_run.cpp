// Runs the parts of a split step on whichever threads and ranks there are.
#include <algorithm>
#include <functional>
#include <string>

#include "graph/errors.hpp"
#include "parallel/ranks.hpp"
#include "parallel/threads.hpp"
#include "tape/executor.hpp"
#include "tape/split.hpp"

namespace stanc {

class Workspace::Executor::SplitRun {
 public:
  SplitRun(Executor& executor, const Step& step)
      : executor_(executor),
        program_(executor.program_),
        memory_(executor.memory_),
        step_(step),
        split_(*step.split),
        ranks_(program_.ranks),
        own_{0, split_.parts()} {
    if (ranks_ != nullptr) {
      own_ = {split_.first_part(ranks_->rank(), ranks_->size()),
              split_.first_part(ranks_->rank() + 1, ranks_->size())};
    }
    std::size_t size = split_.total_count + split_.copied.size();
    if (step.kind == Step::Kind::BlockReverse) {
      for (const std::uint32_t block : split_.blocks)
        size = std::max<std::size_t>(size, split_.total_count + program_.block_steps[block].inputs.size);
    }
    // A spare cache line keeps one thread's writes and prefetches off the next part.
    stride_ = (size / AlignedDoubles::kLine + 2) * AlignedDoubles::kLine;
    parts_ = executor.part_storage_.reserve(stride_ * (own_.end - own_.first + 1));
  }

  void run() {
    if (step_.kind == Step::Kind::Dense) executor_.assemble(program_.dense_steps[step_.index].inputs);
    const Parts all{0, split_.parts()};
    const double* totals = parts_;
    if (ranks_ == nullptr) {
      compute(all);
    } else {
      split_.blocks.empty() ? compute(all) : compute_or_fail_together(all);
      totals = sum_over_ranks(all);
      exchange_published();
    }
    for (const Cell cell : split_.cleared) memory_[cell] = 0;
    add_runs(split_.totals, totals, memory_);
  }

 private:
  /// A node of the tree of sums. Its sum takes the place of its first part's totals.
  struct Parts {
    std::uint32_t first;
    std::uint32_t end;

    Parts left() const { return {first, first + (end - first) / 2}; }
    Parts right() const { return {left().end, end}; }
    bool contains(Parts other) const { return first <= other.first && other.end <= end; }
    bool meets(Parts other) const { return std::max(first, other.first) < std::min(end, other.end); }
  };

  double* totals_of(std::uint32_t part) const { return parts_ + (part - own_.first) * stride_; }
  /// Room for what another rank sends.
  double* received() const { return totals_of(own_.end); }
  std::span<std::byte> bytes_of(double* totals) const {
    return std::as_writable_bytes(std::span(totals, split_.total_count));
  }
  void add_totals(const double* from, double* to) const {
    add_runs(std::array{CellList::Run{0, 0, split_.total_count}}, from, to);
  }

  /// Runs this rank's parts, and takes the sums that need no other rank's.
  void compute(Parts parts) {
    if (!own_.meets(parts)) return;
    if (parts.end - parts.first == 1) return run_part(parts.first);
    const auto left = [&] { compute(parts.left()); };
    const auto right = [&] { compute(parts.right()); };
    fork_join(std::cref(left), std::cref(right));
    if (own_.contains(parts)) add_totals(totals_of(parts.right().first), totals_of(parts.first));
  }

  void run_part(std::uint32_t part) {
    const std::uint32_t first = split_.first_item(part);
    const std::uint32_t end = split_.first_item(part + 1);
    double* totals = totals_of(part);
    double* after_totals = std::fill_n(totals, split_.total_count, 0);
    if (step_.kind == Step::Kind::Loop) {
      thread_local AlignedDoubles scratch;
      std::ranges::transform(split_.copied, after_totals, [&](Cell cell) { return memory_[cell]; });
      run_tiles(program_.loops[step_.index], first, end,
                {memory_, totals, scratch.reserve(program_.scratch_size), program_.constants.data()},
                executor_.products_);
    } else if (step_.kind == Step::Kind::Block) {
      Effects none;
      for (std::uint32_t item = first; item < end; ++item) executor_.run_block(split_.blocks[item], none);
    } else if (step_.kind == Step::Kind::BlockReverse) {
      for (std::uint32_t item = first; item < end; ++item) {
        if (executor_.reverse_block(split_.blocks[item], after_totals))
          add_runs(split_.block_totals[item], after_totals, totals);
      }
    } else {
      run_rows(program_.dense_steps[step_.index], first, end, totals);
    }
  }

  void run_rows(const DenseStep& dense, std::uint32_t first, std::uint32_t end, double* totals) const {
    if (step_.kind == Step::Kind::Dense) {
      dense.matrix.multiply(first, end, memory_ + dense.inputs.buffer, memory_ + dense.outputs);
    } else {
      dense.matrix.add_transposed_product(first, end, memory_ + program_.adjoint(dense.outputs), totals);
    }
  }

  /// Every rank throws what the first failed block threw.
  void compute_or_fail_together(Parts parts) {
    constexpr char kRejected = 'R';
    constexpr char kFailed = 'F';
    std::string own_failure;
    try {
      compute(parts);
    } catch (const Rejection& rejection) {
      own_failure = kRejected + std::string(rejection.what());
    } catch (const std::exception& error) {
      own_failure = kFailed + std::string(error.what());
    }
    for (int rank = 0; rank < ranks_->size(); ++rank) {
      std::string failure = own_failure;
      broadcast_text(*ranks_, failure, rank);
      if (failure.starts_with(kRejected)) throw Rejection(failure.substr(1));
      if (failure.starts_with(kFailed)) throw EvaluationError(failure.substr(1));
    }
  }

  /// Takes the sums that compute() left out, each on the rank that has its first part.
  void finish_sums(Parts parts) {
    if (!own_.meets(parts) || own_.contains(parts)) return;
    finish_sums(parts.left());
    finish_sums(parts.right());
    const int left = split_.owner(parts.first, ranks_->size());
    const int right = split_.owner(parts.right().first, ranks_->size());
    if (ranks_->rank() == left) {
      if (right != left) ranks_->receive(bytes_of(received()), right);
      add_totals(right != left ? received() : totals_of(parts.right().first), totals_of(parts.first));
    } else if (ranks_->rank() == right) {
      ranks_->send(bytes_of(totals_of(parts.right().first)), left);
    }
  }

  const double* sum_over_ranks(Parts all) {
    double* totals = ranks_->rank() == 0 ? parts_ : received();
    if (split_.total_count == 0) return totals;
    finish_sums(all);
    ranks_->broadcast(bytes_of(totals), 0);
    return totals;
  }

  void exchange_published() {
    std::vector<double>& buffer = executor_.published_;
    for (int rank = 0; rank < ranks_->size(); ++rank) {
      const CellList& list = split_.published[rank];
      if (list.size == 0) continue;
      buffer.resize(std::max<std::size_t>(buffer.size(), list.size));
      const bool is_own = rank == ranks_->rank();
      if (is_own) {
        for (const auto& [position, cell, length] : list.runs)
          std::copy_n(memory_ + cell, length, buffer.data() + position);
      }
      ranks_->broadcast(std::as_writable_bytes(std::span(buffer).first(list.size)), rank);
      if (is_own) continue;
      for (const auto& [position, cell, length] : list.runs)
        std::copy_n(buffer.data() + position, length, memory_ + cell);
    }
  }

  Executor& executor_;
  const TapeProgram& program_;
  double* memory_;
  const Step& step_;
  const Split& split_;
  Ranks* ranks_;
  Parts own_;
  /// The memory of this rank's parts, `stride_` apart.
  double* parts_;
  std::size_t stride_;
};

void Workspace::Executor::run_split(const Step& step) { SplitRun(*this, step).run(); }

}  // namespace stanc
