#include "inference/checkpoint.hpp"

#include <cstring>
#include <filesystem>
#include <sstream>

#include <fmt/core.h>

#include "inference/chain_archive.hpp"
#include "inference/chain_head.hpp"
#include "io/hash.hpp"

namespace stanc {

namespace {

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
