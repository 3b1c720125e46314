#include "runs/chain_head.hpp"

#include <fmt/core.h>

#include "io/hash.hpp"
#include "native/processor.hpp"
#include "platform/platform.hpp"
#include "runs/chain_files.hpp"

namespace stanc {
namespace {

std::string describe_init(const InitSettings& init) {
  if (init.pathfinder) return "pathfinder";
  if (init.values) return hash_text(hash_of(*init.values));
  return init.radius ? fmt::format("{}", *init.radius) : "auto";
}

}  // namespace

std::string hash_text(std::uint64_t hash) { return fmt::format("{}{:016x}", kHashPrefix, hash); }

std::string describe_build() {
  // The processor chooses between our own code paths, and between those of libm.
  const int lanes = native::processor_lanes();
  return fmt::format("mini-stanc {}; compiler {}; {}{}", MINI_STANC_BUILD, __VERSION__, platform::c_library(),
                     lanes == 8   ? "; AVX-512"
                     : lanes == 4 ? "; AVX2"
                     : lanes == 2 ? "; NEON"
                                  : "");
}

std::string_view stan_name(MetricKind metric) {
  return metric == MetricKind::Dense ? "dense_e" : metric == MetricKind::Unit ? "unit_e" : "diag_e";
}

std::vector<HeadSetting> head_settings(const Model& model, const RunSettings& settings,
                                       const ChainRun& chain) {
  const SamplerSettings& sampler = settings.sampler;
  const bool samples = shows_sampler(model, settings.algorithm);
  std::vector<HeadSetting> head;
  const auto add = [&](std::string key, const auto& value, std::string_view meaning = {}) {
    head.push_back({std::move(key), fmt::format("{}", value), meaning});
  };
  for (const auto& [key, value] : settings.description) add(key, value);
  add("method", "sample");
  add("num_samples", sampler.draws, "--draws");
  add("num_warmup", samples ? sampler.warmup : 0);
  // Some readers take only 0 and 1 for a truth value.
  add("save_warmup", int{settings.save_warmup}, "--save-warmup");
  add("thin", settings.thin, "--thin");
  add("algorithm", samples ? "hmc" : "fixed_param");
  if (samples) {
    add("engaged", int{sampler.adapt});
    add("delta", sampler.adapt_delta.value_or(SamplerSettings::kDefaultAcceptance));
    add("engine", "nuts");
    add("max_depth", sampler.max_depth, "--max-treedepth");
    add("metric", stan_name(sampler.metric));
    add("stepsize", sampler.initial_step_size);
    add("stepsize_jitter", sampler.step_size_jitter);
  }
  add("id", chain.id, "the chain's number");
  add("seed", settings.seed, "--seed");
  add("sig_figs", settings.digits, "--digits");
  if (!settings.origin) return head;

  add("program_hash", hash_text(settings.origin->program_hash), "the program");
  add("data_hash", hash_text(settings.origin->data_hash), "the data");
  add("build", describe_build());
  if (!samples) return head;
  const auto chosen = [](bool is_given, const auto& value) {
    return is_given ? fmt::format("{}", value) : "auto";
  };
  // cmdstanpy takes any key that ends in "metric" for the metric.
  add("init", describe_init(chain.init), "--init");
  add("warmup_choice", chosen(!sampler.stop_when_settled, sampler.warmup), "--warmup");
  add("delta_choice", chosen(sampler.adapt_delta.has_value(), sampler.adapt_delta.value_or(0)),
      "--adapt-delta");
  add("metric_choice", chosen(sampler.metric != MetricKind::Automatic, stan_name(sampler.metric)),
      "--metric");
  add("rank_choice", chosen(sampler.max_rank != SIZE_MAX, sampler.max_rank), "--max-rank");
  add("keep_centred", int{!sampler.non_centre}, "--keep-centred");
  return head;
}

std::uint64_t hash_of_run(const Model& model, const RunSettings& settings, const ChainRun& chain) {
  Hasher hasher;
  hasher.add_part(describe_build());
  for (const HeadSetting& setting : head_settings(model, settings, chain)) {
    if (!setting.meaning.empty()) hasher.add_part(setting.value);
  }
  return hasher.value();
}

}  // namespace stanc
