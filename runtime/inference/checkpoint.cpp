// The only file that includes cereal. A change to what it archives needs a new kCheckpointVersion.
#include "inference/checkpoint.hpp"

#include <cstring>
#include <filesystem>
#include <sstream>

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <fmt/core.h>

#include "inference/chain_head.hpp"
#include "io/hash.hpp"

namespace stanc {

// cereal finds these by argument-dependent lookup. A new member stops its structured binding from compiling.

static void serialize(auto& archive, Rng& rng) { archive(rng.state()); }

static void serialize(auto& archive, PaddedVector& vector) {
  std::size_t size = vector.size();
  archive(size);
  if (size != vector.size()) vector = PaddedVector(size);
  if (size > 0) archive(cereal::binary_data(vector.data(), size * sizeof(double)));
}

static void serialize(auto& archive, Walker& walker) {
  auto& [point, centring, metric, step_size, acceptance_goal, rng] = walker;
  auto& [position, gradient, log_density] = point;
  auto& [members, precisions, pulls] = centring;
  auto& [scales, directions, stretches] = metric;
  archive(position, gradient, log_density, members, precisions, pulls, scales, directions, stretches,
          step_size, acceptance_goal, rng);
}

static void serialize(auto& archive, AutomaticWarmup& warmup) {
  auto& [iteration, end, next_fit, step, draws, leapfrogs, diverged, precise_fits] = warmup;
  auto& [weight] = step;
  auto& [dimension, positions, gradients, log_densities] = draws;
  archive(iteration, end, next_fit, weight, dimension, positions, gradients, log_densities, leapfrogs,
          diverged, precise_fits);
}

static void serialize(auto& archive, WindowedWarmup& warmup) {
  auto& [iteration, window_begin, window_end, last_end, step, mean, scatter] = warmup;
  auto& [centre, count, mean_shortfall, mean_log_step] = step;
  archive(iteration, window_begin, window_end, last_end, centre, count, mean_shortfall, mean_log_step, mean,
          scatter);
}

static void serialize(auto& archive, Rejections& rejections) {
  auto& [count, example] = rejections;
  archive(count, example);
}

static void serialize(auto& archive, ChainState& state) {
  auto& [walker, tuner, warmup_done, draws_done, warmup_rejections, sampling_rejections] = state;
  archive(walker, tuner, warmup_done, draws_done, warmup_rejections, sampling_rejections);
}

static void serialize(auto& archive, Bookmark& bookmark) {
  auto& [output_rng, sizes] = bookmark;
  auto& [draws, warmup] = sizes;
  archive(output_rng, draws, warmup);
}

namespace {

void archive_counts(auto& archive, auto& chain) {
  archive(chain.discarded_starts, chain.rejected_outputs, chain.output_rejection, chain.warmup_seconds,
          chain.sampling_seconds);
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

std::uint64_t hash_of_run(const Model& model, const RunSettings& settings, const ChainRun& chain) {
  Hasher hasher;
  for (const HeadSetting& setting : head_settings(model, settings, chain)) {
    if (!setting.meaning.empty()) hasher.add_part(setting.value);
  }
  return hasher.value();
}

/// A gradient's last bits show what the build's name does not: other sources under one version number, or a
/// processor whose caches make Eigen divide a product differently.
std::uint64_t hash_of_arithmetic(const Model& model, Doubles point) {
  if (point.empty()) return 0;
  std::vector<double> results(point.size() + 1);
  results.back() =
      model.log_density(true)->gradient(point, MutableDoubles(results).first(point.size()), nullptr);
  Hasher hasher;
  hasher.add_part(Doubles(results));
  return hasher.value();
}

template <class Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number number{};
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

[[noreturn]] void refuse(const std::string& path, std::string_view problem) {
  throw FileError(fmt::format("cannot resume from {}: {}. Remove that file to run its chain from the start",
                              path, problem));
}

/// The contents, once the version and the checksum are known to be right.
std::string read_contents(const std::string& path) {
  constexpr std::size_t kContentsAt = kCheckpointMagic.size() + sizeof kCheckpointVersion;
  std::string bytes = read_file(path);
  if (bytes.size() < kContentsAt + sizeof(std::uint64_t) || !bytes.starts_with(kCheckpointMagic))
    refuse(path, "it is damaged, or is not a checkpoint");
  if (const auto version = number_at<std::uint32_t>(bytes, kCheckpointMagic.size());
      version != kCheckpointVersion) {
    refuse(path, fmt::format("its format has version {}, and this mini-stanc reads only version {}", version,
                             kCheckpointVersion));
  }
  const std::size_t checksum_at = bytes.size() - sizeof(std::uint64_t);
  Hasher hasher;
  hasher.add(std::string_view(bytes).substr(0, checksum_at));
  if (hasher.value() != number_at<std::uint64_t>(bytes, checksum_at))
    refuse(path, "it is damaged, as its checksum shows");
  bytes.resize(checksum_at);
  bytes.erase(0, kContentsAt);
  return bytes;
}

}  // namespace

void write_checkpoint(const Model& model, const RunSettings& settings, const ChainRun& chain,
                      const ChainState& state, const Bookmark& bookmark, Doubles position) {
  const std::vector<double> probe(position.begin(), position.end());
  const std::uint64_t arithmetic = hash_of_arithmetic(model, probe);
  File draft(draft_of(chain.checkpoint_path), "wb");
  try {
    HashingBuffer buffer(draft);
    std::ostream stream(&buffer);
    cereal::BinaryOutputArchive archive(stream);
    archive(cereal::binary_data(kCheckpointMagic.data(), kCheckpointMagic.size()), kCheckpointVersion,
            hash_of_run(model, settings, chain), probe, arithmetic, state, bookmark);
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

void read_checkpoint(const Model& model, const RunSettings& settings, ChainRun& chain) {
  const std::string& path = chain.checkpoint_path;
  std::istringstream stream(read_contents(path));
  cereal::BinaryInputArchive archive(stream);
  std::uint64_t run = 0;
  archive(run);
  if (run != hash_of_run(model, settings, chain)) refuse(path, "it belongs to another run or chain");
  std::vector<double> probe;
  std::uint64_t arithmetic = 0;
  archive(probe, arithmetic);
  if (arithmetic != hash_of_arithmetic(model, probe))
    refuse(path, "this build or processor rounds the gradient differently from the one that wrote it");
  archive(chain.state.emplace(), chain.bookmark.emplace());
  archive_counts(archive, chain);
}

void remove_checkpoint(const std::string& path) {
  // On a read-only disk, even removing what is not there fails.
  for (const std::string& file : {draft_of(path), path}) {
    if (std::filesystem::exists(file)) std::filesystem::remove(file);
  }
}

}  // namespace stanc
