// A fragment that runs as a tape, with vector kernels: one that is wide itself, or many rows of a loop side
// by side. Native code only finds where its loads and stores lie.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "eval/direct/fragment.hpp"
#include "eval/direct/machine.hpp"
#include "tape/tape.hpp"

namespace stanc::eval::direct {

class TapedFragment : public std::enable_shared_from_this<TapedFragment> {
 public:
  /// The lanes are 1 or a multiple of 8. With several, rows_are_independent() must hold. If
  /// `may_regroup_term`, a fragment that only adds to the target is compiled as a log density.
  TapedFragment(std::shared_ptr<const Fragment> fragment, std::uint32_t lanes, bool may_regroup_term,
                std::uint32_t state);

  /// Emits the function that finds the locations; link() must be called once it has an address.
  void emit_locator(native::Assembler& out);
  void link(const native::Code& code, OutputRounding rounding);

  /// Does `lanes` rows from this one on. False, with nothing done, if a check fails.
  bool run(Machine& machine, std::int64_t row) const;
  /// Does whole tiles of rows, on several threads and ranks if they only add to the target. It stops before
  /// any that fail a check, and returns the first row that is left.
  std::int64_t run_rows(Machine& machine, std::int64_t first, std::int64_t last) const;
  std::int64_t rows_to_a_tile() const { return std::int64_t{lanes_} * fragment_->passes; }
  /// How many rows to do one by one before run_rows() is tried again.
  std::int64_t rows_to_a_part() const;

 private:
  using Locator = std::int64_t (*)(Cell* cells, Cell* scratch, std::int64_t first_row, Real** addresses);

  /// A load or a store, and its place among the tape's inputs or outputs.
  struct Port {
    std::uint32_t anchor;
    std::int32_t offset;
    std::uint32_t position;
    /// 1 if it is the same for all rows.
    std::uint32_t lanes;
    enum class Kind : std::uint8_t { Real, Word, Row } kind;
    bool is_active;
    bool is_by_row = false;
    /// Transfers of neighbouring Reals are one port, in which each has its lanes in turn.
    std::uint32_t length = 1;

    bool is_followed_by(const Port& next) const {
      return kind == Kind::Real && next.kind == kind && next.anchor == anchor &&
             next.is_active == is_active && next.offset == offset + static_cast<std::int32_t>(length);
    }
  };
  struct Worker;
  class Workers;
  class Replay;

  std::uint32_t anchor_of(const Location& location);
  void lay_out_inputs();
  void lay_out_stores(const std::vector<bool>& active);
  std::vector<Real> instantiate(Reals inputs) const;
  const Tape& tape() const;
  Workers& workers_of(Machine& machine) const;

  bool locate(Worker& worker, Cell* cells, std::int64_t row) const;
  void gather(Worker& worker, std::span<const Port> ports, std::int64_t row, const double* values) const;
  bool run_for_outputs(Machine& machine, Workers& workers, std::int64_t row) const;
  std::int64_t add_terms(Machine& machine, std::int64_t first, std::int64_t tiles) const;
  std::optional<double> sum_part(Worker& worker, Cell* cells, const double* values, std::int64_t row,
                                 std::int64_t tiles, AdjointStack::Partial* partials) const;

  std::shared_ptr<const Fragment> fragment_;
  std::uint32_t lanes_;
  std::uint32_t state_;
  OutputRounding rounding_ = OutputRounding::Exact;
  bool is_term_ = false;
  bool has_active_output_ = false;

  std::vector<Location> anchors_;
  /// Keeps the constants alive that a Replay points into. Their anchors come first.
  std::vector<Value> constants_;
  std::size_t constant_anchors_ = 0;
  /// The active ones that all rows share, the other active ones, the inactive ones, and those of constants.
  std::vector<Port> inputs_;
  /// Those of them that differ between rows.
  std::vector<Port> row_inputs_;
  /// In the order of the inputs.
  std::vector<NodeId> input_nodes_;
  std::uint32_t shared_active_end_ = 0, active_end_ = 0, changeable_end_ = 0, input_count_ = 0;
  std::size_t first_constant_port_ = 0;
  std::vector<Port> stores_;
  /// In the order of the outputs.
  std::vector<const Transfer*> outputs_;

  native::Label locator_label_ = {};
  Locator locator_ = nullptr;
  /// Compiled when it is first needed, which for a short loop is never.
  mutable std::once_flag compiled_;
  mutable std::optional<Tape> tape_;
};

}  // namespace stanc::eval::direct
