// Draws for the plots. The more columns a fit has, the fewer draws and digits each one keeps.
#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "analysis/columns.hpp"
#include "analysis/convergence.hpp"
#include "analysis/report/json.hpp"
#include "analysis/report/sections.hpp"
#include "io/numbers.hpp"
#include "io/text.hpp"

namespace stanc::report {
namespace {

constexpr std::size_t kMostDraws = 4000;
constexpr std::size_t kMostDivergences = 2000;

/// Room in the page for a kind of column, in bytes, and the fewest draws that are worth plotting.
struct Allowance {
  std::size_t bytes, fewest_draws, most_columns;
};
constexpr Allowance kForParameters = {8'000'000, 60, 200'000};
constexpr Allowance kForOthers = {4'000'000, 240, 8'000};

/// Columns that are kept alike. Strides of different tiers differ by powers of two, so that any two variables
/// have draws in common for a scatter plot.
struct Tier {
  std::vector<std::size_t> columns;
  std::size_t stride, divergent_stride;
  /// Characters for each draw, of six bits each.
  std::size_t width;
  std::vector<std::string> variables = {};
};

/// Draws are kept as even steps of asinh((x - centre) / scale), which suits long tails and, with a centre of
/// zero, a log axis. The highest code stands for what is not finite.
class Coding {
 public:
  Coding(std::span<const double> draws, std::size_t width) : width_(width), last_((1U << 6 * width) - 2) {
    std::vector<double> sample;
    const std::size_t stride = stride_for(draws.size(), 200);
    for (std::size_t k = 0; k < draws.size(); ++k) {
      if (!std::isfinite(draws[k])) continue;
      low_ = std::fmin(low_, draws[k]);
      high_ = std::fmax(high_, draws[k]);
      is_whole_ = is_whole_ && draws[k] == std::floor(draws[k]);
      if (k % stride == 0 || sample.empty()) sample.push_back(draws[k]);
    }
    if (sample.empty()) return;
    std::ranges::sort(sample);
    const auto quantile = [&](double probability) { return quantile_of_sorted(sample, probability); };
    centre_ = quantile(0.5);
    scale_ = quantile(0.9) - quantile(0.1);
    if (scale_ == 0) scale_ = high_ - low_;
    digits_ = width > 2 ? 17 : resolving_digits(centre_, scale_) + 1;
    if (is_whole_ && high_ - low_ < last_) {
      scale_ = 1000 * (high_ - low_);
    } else if (low_ > 0 && quantile(0.1) < centre_ / 2) {
      scale_ = std::max(low_, std::exchange(centre_, 0) * std::pow(0.01, width));
    }
    for (double* value : {&low_, &high_, &centre_, &scale_}) *value = as_written(*value, digits_);
  }

  /// [name, lowest, highest, centre, scale, whether whole, codes]
  std::string json(std::string_view name, std::span<const double> kept) const {
    const double start = stretch(low_);
    const double step = (stretch(high_) - start) / last_;
    std::string codes;
    for (const double value : kept) {
      const double steps = std::fmin(std::fmax(std::round((stretch(value) - start) / step), 0), last_);
      const unsigned code = std::isfinite(value) ? static_cast<unsigned>(steps) : last_ + 1;
      for (std::size_t place = width_; place-- > 0;) codes += kDigits[code >> 6 * place & 63];
    }
    return fmt::format(R"([{},{},{},{},{},{:d},"{}"])", json_text(name), number(low_, digits_),
                       number(high_, digits_), number(centre_, digits_), number(scale_, digits_), is_whole_,
                       codes);
  }

 private:
  static constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

  double stretch(double value) const { return std::asinh((value - centre_) / scale_); }

  std::size_t width_;
  unsigned last_;
  int digits_ = 17;
  double low_ = NAN, high_ = NAN, centre_ = 0, scale_ = 0;
  bool is_whole_ = true;
};

class DrawsWriter {
 public:
  DrawsWriter(FitFiles& files, const Draws& sampler)
      : files_(files),
        chains_(sampler.chains.size()),
        rows_(sampler.common_rows()),
        parameters_(sampler.chains[0].number("parameter_columns", INFINITY)) {
    if (const auto flag = sampler.find("divergent__")) divergent_ = divergent_draws(sampler, *flag);
  }

  std::string write(std::span<const std::size_t> chosen) {
    const std::vector<std::string>& names = files_.columns();
    tiers_ = {{{chosen.begin(), chosen.end()},
               stride_for(chains_ * rows_, kMostDraws),
               stride_for(divergent_.size(), kMostDivergences),
               3}};
    std::vector<bool> is_chosen(names.size());
    for (const std::size_t column : chosen) is_chosen[column] = true;
    std::vector<std::size_t> parameters;
    std::vector<std::size_t> others;
    for (std::size_t column = 0, seen = 0; column < names.size(); ++column) {
      if (is_diagnostic(names[column])) continue;
      const bool is_parameter = static_cast<double>(seen++) < parameters_;
      if (!is_chosen[column]) (is_parameter ? parameters : others).push_back(column);
    }
    add_tier(parameters, kForParameters);
    add_tier(others, kForOthers);
    encode();

    std::vector<std::string> tiers;
    for (const Tier& tier : tiers_) {
      tiers.push_back(object({{"stride", fmt::to_string(tier.stride)},
                              {"divergentStride", fmt::to_string(tier.divergent_stride)},
                              {"width", fmt::to_string(tier.width)},
                              {"variables", list(tier.variables)}}));
    }
    std::vector<std::size_t> marked;
    for (std::size_t k = 0; k < divergent_.size(); k += tiers_[0].divergent_stride)
      marked.push_back(divergent_[k]);
    return object({{"rows", fmt::to_string(rows_)},
                   {"tiers", list(tiers)},
                   {"divergent", counts(marked)},
                   {"divergences", fmt::to_string(divergent_.size())}});
  }

 private:
  std::size_t kept_draws(std::size_t stride) const { return chains_ * stride_for(rows_, stride); }

  void add_tier(std::span<const std::size_t> columns, const Allowance& allowance) {
    if (columns.empty()) return;
    Tier tier{abridge(files_.columns(), columns, allowance.most_columns), tiers_[0].stride,
              tiers_[0].divergent_stride, 2};
    const auto is_too_large = [&] {
      return tier.columns.size() * kept_draws(tier.stride) * tier.width > allowance.bytes;
    };
    while (is_too_large() && tier.stride < rows_ && kept_draws(2 * tier.stride) >= allowance.fewest_draws)
      tier.stride *= 2;
    if (is_too_large()) tier.width = 1;
    while (stride_for(divergent_.size(), tier.divergent_stride) > 1 + kept_draws(tier.stride) / 8)
      tier.divergent_stride *= 2;
    tiers_.push_back(std::move(tier));
  }

  void encode() {
    std::vector<std::size_t> columns;
    std::vector<Tier*> tier_of;
    for (Tier& tier : tiers_) {
      columns.insert(columns.end(), tier.columns.begin(), tier.columns.end());
      tier_of.resize(columns.size(), &tier);
    }
    std::size_t next = 0;
    for_each_slab(files_, columns, [&](const Draws& slab, std::span<const std::size_t> all) {
      const auto add = [&](std::size_t position, std::span<const double> draws) {
        Tier& tier = *tier_of[next++];
        tier.variables.push_back(
            Coding(draws, tier.width).json(display_name(slab.columns[position]), thin(draws, tier)));
      };
      for_each_column(slab, all, 1, [&] { return add; });
    });
  }

  /// Each chain evenly thinned, and then divergent draws, which thinning would hide.
  std::vector<double> thin(std::span<const double> draws, const Tier& tier) const {
    // The files of a running fit grow between readings.
    const std::size_t rows_now = draws.size() / chains_;
    std::vector<double> kept;
    const auto keep = [&](std::size_t chain, std::size_t row) {
      kept.push_back(row < rows_now ? draws[chain * rows_now + row] : NAN);
    };
    for (std::size_t chain = 0; chain < chains_; ++chain) {
      for (std::size_t row = 0; row < rows_; row += tier.stride) keep(chain, row);
    }
    for (std::size_t k = 0; k < divergent_.size(); k += tier.divergent_stride)
      keep(divergent_[k] / rows_, divergent_[k] % rows_);
    return kept;
  }

  FitFiles& files_;
  std::size_t chains_, rows_;
  /// How many of the model's columns are parameters. Where the files do not say, all count.
  double parameters_;
  std::vector<std::size_t> divergent_;
  std::vector<Tier> tiers_;
};

}  // namespace

std::string draws_json(FitFiles& files, const Draws& sampler, std::span<const std::size_t> chosen) {
  return DrawsWriter(files, sampler).write(chosen);
}

}  // namespace stanc::report
