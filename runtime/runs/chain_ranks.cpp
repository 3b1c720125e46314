#include "runs/chain_ranks.hpp"

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include <fmt/core.h>

#include "runs/chain_archive.hpp"
#include "runs/chain_head.hpp"
#include "runs/shared_density.hpp"

namespace stanc {
namespace {

void archive_results(auto&& archive, std::span<ChainRun> chains) {
  for (ChainRun& chain : chains) {
    archive(chain.state, chain.bookmark, chain.outcome, chain.finished, chain.error, chain.kept);
    archive_counts(archive, chain);
  }
}

}  // namespace

ChainRanks::ChainRanks(std::unique_ptr<World> world, int chains) : world_(std::move(world)) {
  if (!world_) return;
  teams_ = std::min(chains, world_->size());
  team_ = world_->team(team_of(world_->rank()));
}

std::span<ChainRun> ChainRanks::chains_of(int rank, std::span<ChainRun> all) const {
  const auto start = [&](int team) { return all.begin() + std::ssize(all) * team / teams_; };
  return {start(team_of(rank)), start(team_of(rank) + 1)};
}

void ChainRanks::gather(const std::string& text, const std::function<void(int, const std::string&)>& visit) {
  if (!is_first()) return send_text(*world_, text, 0);
  for (int rank = 1; rank < world_->size(); ++rank) visit(rank, receive_text(*world_, rank));
}

void ChainRanks::together(const std::function<void()>& work) {
  if (!world_) return work();
  std::string failure;
  try {
    work();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  gather(failure, [&](int rank, const std::string& other) {
    if (failure.empty() && !other.empty()) failure = fmt::format("on rank {}: {}", rank, other);
  });
  broadcast_text(*world_, failure, 0);
  if (failure.empty()) return;
  if (is_first()) throw std::runtime_error(failure);
  throw FailedElsewhere();
}

std::string ChainRanks::from_first(const std::function<std::string()>& make) {
  std::string text;
  together([&] { text = is_first() ? make() : ""; });
  if (world_) broadcast_text(*world_, text, 0);
  return text;
}

void ChainRanks::prepare(const Model& model, const RunSettings& settings, std::span<const ChainRun> chains) {
  if (!world_) return;
  const std::string run = fmt::format("{} {}", chains.size(), hash_of_run(model, settings, chains.back()));
  const std::string first_run = from_first([&] { return std::string(run); });
  together([&] {
    if (run != first_run)
      throw std::runtime_error("the program, data, options or build differ from rank 0's");
    // It makes the tape without running it, which would need the whole team.
    if (model.dimension() > 0) model.hierarchy();
  });
}

void ChainRanks::divide(const Model& model, std::span<ChainRun> chains,
                        const std::function<void(std::span<ChainRun>)>& work) {
  if (!world_) return work(chains);
  const std::span<ChainRun> own = chains_of(world_->rank(), chains);
  together([&] {
    if (leads(world_->rank())) return lead_team(*team_, [&] { work(own); });
    try {
      follow(*team_, model);
    } catch (const std::exception& error) {
      // The team is out of step, and nothing but its end can reach the others.
      fmt::print(stderr, "error: on rank {}: {}\n", world_->rank(), error.what());
      world_->abort();
    }
  });
  std::ostringstream results;
  if (!is_first() && leads(world_->rank())) archive_results(cereal::BinaryOutputArchive(results), own);
  gather(std::move(results).str(), [&](int rank, const std::string& text) {
    std::istringstream stream(text);
    if (leads(rank)) archive_results(cereal::BinaryInputArchive(stream), chains_of(rank, chains));
  });
}

}  // namespace stanc
