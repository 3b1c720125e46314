// One run spread over the ranks that mpirun started. Without mpirun, this process is its only rank.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "parallel/world.hpp"
#include "runs/sampling.hpp"

namespace stanc {

/// Ranks form teams of one, or one team for each chain if they outnumber the chains. A team's first rank runs
/// its chains. Every rank makes the same calls in the same order.
class ChainRanks {
 public:
  /// What the other ranks throw while the first throws a failure, so that it is reported once.
  struct FailedElsewhere {};

  /// `world` is null for a process that is alone.
  ChainRanks(std::unique_ptr<World> world, int chains);

  bool are_several() const { return world_ != nullptr; }
  bool is_first() const { return !world_ || world_->rank() == 0; }
  /// Those that share this rank's log density, or null.
  Ranks* team() const { return team_.get(); }

  /// If `work` fails on any rank, all throw.
  void together(const std::function<void()>& work);
  /// Only the first rank calls `make`.
  std::string from_first(const std::function<std::string()>& make);
  /// Compiles each rank's share of the density. Throws unless all were asked for the same run.
  void prepare(const Model& model, const RunSettings& settings, std::span<const ChainRun> chains);
  /// Each team works on its own chains. The first rank then has what came of them all.
  void divide(const Model& model, std::span<ChainRun> chains,
              const std::function<void(std::span<ChainRun>)>& work);

 private:
  int team_of(int rank) const { return static_cast<int>(std::int64_t{rank} * teams_ / world_->size()); }
  bool leads(int rank) const { return rank == 0 || team_of(rank) != team_of(rank - 1); }
  std::span<ChainRun> chains_of(int rank, std::span<ChainRun> all) const;
  /// The first rank visits the others' texts, in order.
  void gather(const std::string& text, const std::function<void(int rank, const std::string& text)>& visit);

  std::unique_ptr<World> world_;
  std::unique_ptr<Ranks> team_;
  int teams_ = 1;
};

}  // namespace stanc
