// mini-stanc explain: what a model's log density compiled to, and where its time goes.
#include <algorithm>
#include <cstdio>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "cli/model_loader.hpp"
#include "cli/terminal.hpp"
#include "factors/int_errors.hpp"
#include "inference/initialisation.hpp"
#include "tape/profile.hpp"
#include "types/checked_program.hpp"

namespace stanc {
namespace {

constexpr std::size_t kMostRows = 40;

struct SourceLine {
  std::string file;
  int number = 0;
  std::string_view text;
  auto operator<=>(const SourceLine&) const = default;
};

SourceLine line_of(const checked::Program& program, Site site) {
  const auto location =
      site < program.sites.size() ? program.sources->locate(program.sites[site].begin) : std::nullopt;
  if (!location) return {};
  std::string_view text = location->line_text;
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return {location->file->name, location->line, text};
}

void print_steps(const checked::Program& program, const std::vector<StepProfile>& steps) {
  struct Row {
    std::string text;
    int count = 0;
    double nanoseconds = 0;
  };
  std::vector<Row> rows;
  std::map<std::string, std::size_t> row_of;
  for (const StepProfile& step : steps) {
    std::set<int> lines;
    for (const Site site : step.sites) lines.insert(line_of(program, site).number);
    const std::string text =
        fmt::format("{} (line{} {})", step.description, lines.size() == 1 ? "" : "s", fmt::join(lines, ", "));
    const auto [entry, is_new] = row_of.try_emplace(text, rows.size());
    if (is_new) rows.push_back({text});
    ++rows[entry->second].count;
    rows[entry->second].nanoseconds += step.nanoseconds;
  }
  const bool is_cut = rows.size() > kMostRows;
  if (is_cut) std::ranges::stable_sort(rows, std::greater{}, &Row::nanoseconds);
  say("\nSteps of one gradient, {}\n", is_cut ? fmt::format("the slowest of {}", steps.size()) : "in order");
  for (const Row& row : std::span(rows).first(std::min(rows.size(), kMostRows))) {
    say("{:>12.0f} ns  {}{}\n", row.nanoseconds, row.text,
        row.count == 1 ? "" : fmt::format(", {} times", row.count));
  }
}

void print_lines(const checked::Program& program, const std::map<Site, double>& by_site) {
  std::map<SourceLine, double> by_line;
  double total = 0;
  for (const auto& [site, nanoseconds] : by_site) {
    by_line[line_of(program, site)] += nanoseconds;
    total += nanoseconds;
  }
  say("\nTime by line\n");
  for (const auto& [line, nanoseconds] : by_line) {
    if (nanoseconds < 0.005 * total) continue;
    say("{:>12.0f} ns {:>4.0f}%  {}:{}: {}\n", nanoseconds, 100 * nanoseconds / total, line.file, line.number,
        line.text);
  }
}

void print_regions(const checked::Program& program, std::string_view part, const std::vector<Site>& regions) {
  std::map<SourceLine, int> counts;
  for (const Site site : regions) ++counts[line_of(program, site)];
  say("\nDirect code in {}:{}\n", part, counts.empty() ? " none" : "");
  for (const auto& [line, count] : counts)
    say("{:>12} x  {}:{}: {}\n", count, line.file, line.number, line.text);
}

void print_int_order(const CompiledModel& model) {
  constexpr std::size_t kMostSteps = 8;
  const std::vector<discrete::Step> steps = model.int_order();
  if (steps.empty()) return;
  const eval::BoundProgram& bound = model.bound();
  const auto size = [&](const discrete::Step& step) {
    return bound.ints().combinations(step.given) * bound.ints().combinations({step.summed});
  };
  const auto describe = [&](const discrete::Step& step) {
    return fmt::format("{:>12.0f} values  {}{}\n", size(step), factors::name_ints(bound, {step.summed}),
                       step.given.empty() ? "" : ", given " + factors::name_ints(bound, step.given));
  };
  say("\nInts are summed out in this order\n");
  for (const discrete::Step& step : steps | std::views::take(kMostSteps)) say("{}", describe(step));
  if (steps.size() > kMostSteps) say("{:21}and {} more\n", "", steps.size() - kMostSteps);
  say("The largest table\n{}", describe(*std::ranges::max_element(steps, {}, size)));
}

class ExplainCommand : public Command {
 public:
  std::vector<Option> options() override { return loader_.options(); }
  std::vector<std::string> examples() const override { return {"explain model.stan --data data.json"}; }

  int run() override {
    loader_.set_default_seed(1);
    const std::unique_ptr<CompiledModel> model = loader_.load();
    const checked::Program& program = model->program();
    std::vector<Site> regions;
    std::string stages;
    const Tape tape(model->record(Computation::LogDensity, &regions), TapeMode::LogDensity, {.log = &stages});
    say("The log density of {} unconstrained parameters, after each pass\n{}", model->dimension(), stages);

    print_int_order(*model);
    Rng rng(loader_.seed());
    const std::vector<double> point = find_start(*model, *model->log_density(true), {}, rng);
    print_steps(program, profile_steps(tape, point));
    const Tape whole(model->record(Computation::LogDensity), TapeMode::LogDensity,
                     {.splitting = Splitting::Never, .log = &stages});
    print_lines(program, profile_sites(whole, point));
    print_regions(program, "the log density", regions);
    regions.clear();
    model->record(Computation::Outputs, &regions);
    print_regions(program, "the outputs", regions);

    const Tape joined(model->record(Computation::LogDensity), TapeMode::LogDensity);
    say("\nOne gradient takes {:.0f} ns.\n", time_gradient(joined, point, 0.05));
    return 0;
  }

 private:
  ModelLoader loader_;
};

}  // namespace

std::unique_ptr<Command> make_explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace stanc
