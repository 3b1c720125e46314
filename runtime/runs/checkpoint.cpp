#include "runs/checkpoint.hpp"

#include <cstring>
#include <filesystem>
#include <sstream>

#include <fmt/core.h>

#include "io/hash.hpp"
#include "io/stan_csv_reader.hpp"
#include "io/whole_writes.hpp"
#include "runs/chain_archive.hpp"
#include "runs/chain_head.hpp"
#include "runs/checkpoint_format_1.hpp"
#include "runs/handover.hpp"

namespace stanc {

// Stored checkpoints depend on the order of these.

void serialize(auto& archive, PortableTuning& tuning) {
  archive(tuning.position, tuning.log_density, tuning.members, tuning.precisions, tuning.pulls, tuning.scales,
          tuning.directions, tuning.stretches, tuning.step_size, tuning.acceptance_goal);
}

void serialize(auto& archive, PortableState& state) {
  archive(state.position, state.tuning, state.warmup_done, state.draws_done, state.rng, state.output_rng,
          state.draws_bytes, state.warmup_bytes, state.warmup_rejections.count,
          state.warmup_rejections.example, state.sampling_rejections.count, state.sampling_rejections.example,
          state.rejected_outputs, state.output_rejection, state.warmup_seconds, state.sampling_seconds,
          state.left_negligible_mode, state.rival_parameter, state.rival_log_odds);
}

namespace {

/// What version 3 added. Before it, a chain took the default pace.
void archive_additions_of_3(auto& archive, auto& tuning) {
  if (tuning) archive(tuning->frequency, tuning->duration, tuning->transitions, tuning->is_joint);
}

/// Passes bytes to a file, and keeps their checksum.
class HashingBuffer final : public std::streambuf {
 public:
  explicit HashingBuffer(File& file) : file_(file) {}

  std::uint64_t checksum() const { return hasher_.value(); }

 protected:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    const std::string_view part(bytes, count);
    hasher_.add(part);
    file_.write(part);
    return count;
  }

 private:
  File& file_;
  Hasher hasher_;
};

std::string draft_of(const std::string& path) { return path + ".tmp"; }

/// Ties a checkpoint to the file that it continues. It is of the head as written, since another build might
/// word its own differently.
std::uint64_t hash_of_head(const ChainRun& chain) {
  const StanCsvReader head(chain.draws_path);
  Hasher hasher;
  for (const auto& [key, value] : head.settings()) {
    if (key != "build") hasher.add_part(value);
  }
  return hasher.value();
}

/// The same for two processes that would make the same draws. A gradient's last bits show what the build's
/// name does not: other sources under one version number, or a processor whose caches make Eigen divide a
/// product differently.
std::uint64_t hash_of_build(const Model& model, Doubles point) {
  Hasher hasher;
  hasher.add_part(describe_build());
  if (point.empty() || point.size() != model.dimension()) return hasher.value();
  std::vector<double> results(point.size() + 1);
  results.back() =
      model.log_density(true)->gradient(point, MutableDoubles(results).first(point.size()), nullptr);
  hasher.add_part(Doubles(results));
  if (const Hierarchy* hierarchy = model.hierarchy()) hasher.add_part(std::span(hierarchy->members()));
  return hasher.value();
}

template <class Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number number{};
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

struct Contents {
  std::uint32_t version;
  std::istringstream stream;
};

/// Checks the version and the checksum.
Contents read_contents(const std::string& path) {
  constexpr std::size_t kContentsAt = kCheckpointMagic.size() + sizeof kCheckpointVersion;
  std::string bytes = read_file(path);
  if (bytes.size() < kContentsAt + sizeof(std::uint64_t) || !bytes.starts_with(kCheckpointMagic))
    refuse_checkpoint(path, "it is damaged, or is not a checkpoint");
  const auto version = number_at<std::uint32_t>(bytes, kCheckpointMagic.size());
  if (version > kCheckpointVersion) {
    refuse_checkpoint(path, fmt::format("its format has version {}, and this mini-stanc reads only up to {}",
                                        version, kCheckpointVersion));
  }
  const std::size_t checksum_at = bytes.size() - sizeof(std::uint64_t);
  Hasher hasher;
  hasher.add(std::string_view(bytes).substr(0, checksum_at));
  if (hasher.value() != number_at<std::uint64_t>(bytes, checksum_at))
    refuse_checkpoint(path, "it is damaged, as its checksum shows");
  bytes.resize(checksum_at);
  bytes.erase(0, kContentsAt);
  return {version, std::istringstream(std::move(bytes))};
}

/// Nothing if it was written for another file.
std::optional<PortableState> read_state(const Model& model, Contents contents, ChainRun& chain) {
  if (contents.version == 1)
    return read_format_1(contents.stream, StanCsvReader(chain.draws_path).settings());
  cereal::BinaryInputArchive archive(contents.stream);
  std::uint64_t head = 0;
  PortableState portable;
  std::uint64_t build = 0;
  archive(head, portable, build);
  if (contents.version >= 3) archive_additions_of_3(archive, portable.tuning);
  if (head != hash_of_head(chain)) return std::nullopt;
  if (contents.version == kCheckpointVersion && build == hash_of_build(model, portable.position)) {
    archive(chain.state.emplace(), chain.bookmark.emplace());
    archive_counts(archive, chain);
  }
  return portable;
}

}  // namespace

void write_checkpoint(const Model& model, const ChainRun& chain, const ChainState& state,
                      const Bookmark& bookmark, Doubles position) {
  const PortableState portable = portable_state(model, chain, state, bookmark, position);
  const std::uint64_t head = hash_of_head(chain);
  const std::uint64_t build = hash_of_build(model, portable.position);
  const WholeWrite whole;
  File draft(draft_of(chain.checkpoint_path), "wb");
  try {
    HashingBuffer buffer(draft);
    std::ostream stream(&buffer);
    cereal::BinaryOutputArchive archive(stream);
    archive(cereal::binary_data(kCheckpointMagic.data(), kCheckpointMagic.size()), kCheckpointVersion, head,
            portable, build);
    archive_additions_of_3(archive, portable.tuning);
    archive(state, bookmark);
    archive_counts(archive, chain);
    archive(buffer.checksum());
    draft.sync();
    draft.close();
  } catch (const FileError&) {
    // On a full disk, the ends of the chains' files need the room.
    std::filesystem::remove(draft.path());
    throw;
  }
  std::filesystem::rename(draft.path(), chain.checkpoint_path);
}

PortableState read_checkpoint(const Model& model, ChainRun& chain) {
  std::optional<PortableState> portable = read_state(model, read_contents(chain.checkpoint_path), chain);
  if (!portable) refuse_checkpoint(chain.checkpoint_path, "it belongs to another run or chain");
  return std::move(*portable);
}

void refuse_checkpoint(const std::string& path, std::string_view problem) {
  throw FileError(fmt::format("cannot resume from {}: {}. Remove that file to run its chain from the start",
                              path, problem));
}

void remove_checkpoint(const std::string& path) {
  // On a read-only disk, even removing what is not there fails.
  for (const std::string& file : {draft_of(path), path}) {
    if (std::filesystem::exists(file)) std::filesystem::remove(file);
  }
}

}  // namespace stanc
