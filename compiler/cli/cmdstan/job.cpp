#include "cli/cmdstan/job.hpp"

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/fitted_points.hpp"
#include "cli/model_run.hpp"
#include "cli/print_limit.hpp"
#include "cli/run_options.hpp"
#include "data/model_legend.hpp"
#include "inference/streams.hpp"
#include "io/data_set.hpp"
#include "io/numbers.hpp"
#include "io/text.hpp"
#include "parallel/threads.hpp"
#include "types/front_end.hpp"

namespace stanc::cmdstan {
namespace {

namespace fs = std::filesystem;

/// "x.csv" as "x_3.csv".
std::string numbered(const fs::path& path, int id) {
  return fs::path(path).replace_filename(
      fmt::format("{}_{}{}", path.stem().string(), id, path.extension().string()));
}

/// "x.csv" as "x_metric.json".
std::string companion(fs::path path, std::string_view tag) {
  return fmt::format("{}{}.json", path.replace_extension().string(), tag);
}

PrintLimit& print_limit() {
  static PrintLimit limit{.most_lines = [] {
    const char* text = std::getenv("MINI_STANC_PRINT_LIMIT");
    const double lines = text != nullptr ? parse_number(text).value_or(-1) : PrintLimit().most_lines;
    if (!(lines >= 0 && lines <= 1e9))
      throw std::invalid_argument("MINI_STANC_PRINT_LIMIT must be a number of lines, or 0 for all");
    return static_cast<int>(lines);
  }()};
  return limit;
}

}  // namespace

bool accepts_printing() { return !print_limit().is_passed; }

void print_lines(std::string_view lines) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!accepts_printing()) return;
  // One write for each line, of which cmdstanr's socket holds few. After we exit it reads only once more, and
  // larger writes would leave the sign of success unread.
  for (const std::string& line : split(print_limit().admit(lines), "\n")) fmt::print("{}\n", line);
  if (accepts_printing()) return;
  fmt::print(
      "The program has printed {} lines, and the rest is hidden; MINI_STANC_PRINT_LIMIT=0 shows all.\n",
      print_limit().most_lines);
}

Job::Job(const Payload& payload, Arguments given) : payload_(payload), arguments_(std::move(given)) {
  if (arguments_.real("random.seed") < 0) arguments_.set("random.seed", std::to_string(random_seed()));
  arguments_.set("num_threads", std::to_string(choose_threads()));
  // cmdstanr hides what comes before the empty line.
  fmt::print("{}\n", arguments_.echo());
  rng_ = algorithm_rng(seed(), id());

  const NamedText& main = payload.files.front();
  const FrontEndResult checked =
      check_text(main.text, main.name, {.included = std::span(payload.files).subspan(1)});
  if (!checked.program) throw std::runtime_error(render(checked.diagnostics, *checked.sources));
  const std::string data = input_files("data.file", 1).front();
  model_ = compile(checked.program, data.empty() ? DataSet() : DataSet::load(data),
                   {.seed = seed(), .print = print_lines});
  if (arguments_.flag("output.save_cmdstan_config")) save_configuration();
}

void Job::save_configuration() const {
  const std::vector<std::string> version = split(kVersion, ".");
  write_file(
      companion(names_in("output.file", chains()).front(), "_config"),
      fmt::format(
          R"({{"stan_major_version": "{}", "stan_minor_version": "{}", "stan_patch_version": "{}", "model_name": {}, {}}}{})",
          version[0], version[1], version[2], json_text(payload_.model_name), arguments_.json(), '\n'));
}

int Job::chains() const { return arguments_.applies("num_chains") ? arguments_.integer("num_chains") : 1; }

int Job::digits() const {
  const int digits = arguments_.integer("output.sig_figs");
  return digits < 0 ? StanCsvWriter::kDefaultDigits : digits;
}

int Job::choose_threads() const {
  const bool is_given = arguments_.given("num_threads");
  const char* text = is_given ? arguments_.text("num_threads").c_str() : std::getenv("STAN_NUM_THREADS");
  // Not all cores, as clients start a process for each chain, and those would compete.
  if (text == nullptr) return arguments_.applies("num_paths") ? arguments_.integer("num_paths") : chains();
  const double threads = parse_number(text).value_or(0);
  if (threads == -1) return available_threads();
  if (threads >= 1 && threads <= 1e9) return static_cast<int>(threads);
  throw std::invalid_argument(
      fmt::format("{} must be positive, or -1 for all cores", is_given ? "num_threads" : "STAN_NUM_THREADS"));
}

std::vector<std::string> Job::names_in(std::string_view key, int count) const {
  const std::string& text = arguments_.text(key);
  std::vector<std::string> names = split(text, ",");
  if (count == 1 || names.size() < 2) return {text};
  // A comma may also be part of one name, as in a folder's. Each name of a list ends as the whole does.
  if (fs::path(names.front()).extension() != fs::path(text).extension()) return {text};
  if (std::ssize(names) != count)
    throw std::invalid_argument(fmt::format("{} names {} files for {} chains", key, names.size(), count));
  return names;
}

std::vector<std::string> Job::input_files(std::string_view key, int count) const {
  std::vector<std::string> paths = names_in(key, count);
  if (std::ssize(paths) < count) {
    const std::string name = paths.front();
    paths.assign(count, name);
    if (!name.empty() && fs::exists(numbered(name, id()))) {
      for (int k = 0; k < count; ++k) paths[k] = numbered(name, id() + k);
    }
  }
  const std::vector<std::string> outputs = output_files();
  for (std::size_t k = 0; k < paths.size(); ++k) check_apart(outputs[k % outputs.size()], paths[k]);
  return paths;
}

std::vector<std::string> Job::output_files(std::string_view tag) const {
  std::vector<std::string> paths = names_in("output.file", chains());
  for (std::string& path : paths) {
    if (path.empty()) throw std::invalid_argument("output file needs a name");
    if (!tag.empty()) path = companion(path, tag);
    if (!fs::path(path).has_extension() && !fs::is_other(path)) path += ".csv";
  }
  if (std::ssize(paths) == chains()) return paths;
  std::vector<std::string> each;
  for (int k = 0; k < chains(); ++k) each.push_back(numbered(paths.front(), id() + k));
  return each;
}

std::vector<InitSettings> Job::inits(int count) const {
  if (!arguments_.given("init")) return std::vector<InitSettings>(count);
  const std::vector<std::string> texts = input_files("init", count);
  std::vector<InitSettings> settings;
  for (const std::string& text : texts)
    settings.push_back(settings.empty() || text != texts.front() ? read_init(text, *model_)
                                                                 : settings.front());
  return settings;
}

std::vector<std::vector<double>> Job::starts(int count) {
  if (model_->dimension() == 0)
    throw std::invalid_argument(
        fmt::format("{} needs parameters, and this model has none; use sample", arguments_.text("method")));
  return find_starts(*model_, inits(count), rng_, print_lines);
}

std::vector<std::vector<double>> Job::read_points(std::string_view key) const {
  const std::string path = input_files(key, 1).front();
  if (path.empty()) throw std::invalid_argument(fmt::format("{} needs {}", arguments_.text("method"), key));
  std::vector<std::vector<double>> points;
  if (path.ends_with(".csv")) {
    FitFiles files(std::span(&path, 1));
    FittedPoints(files, parameter_columns(*model_)).visit(*model_, 0, [&](std::size_t, Doubles point) {
      points.emplace_back(point.begin(), point.end());
    });
    if (points.empty()) throw std::invalid_argument(path + " holds no draws");
    return points;
  }
  const DataSet values = DataSet::load(path);
  for (std::size_t k = 0; k < model_->dimension(); ++k) {
    const std::string name = model_->parameter_at(k);
    if (!values.contains(name))
      throw std::invalid_argument(fmt::format("{} has no value for the parameter {}", path, name));
  }
  model_->unconstrain(values, points.emplace_back(model_->dimension()));
  return points;
}

Listener Job::listener() const {
  const auto print = [](std::string_view lines) {
    print_lines(lines);
    return accepts_printing();
  };
  const auto progress = [refresh = arguments_.integer("output.refresh")](std::string_view stage, int step) {
    if (refresh > 0 && step % refresh == 0 && stage == "iteration") fmt::print("Iteration {}\n", step);
  };
  return {print, progress};
}

Settings Job::description() const {
  Settings settings = {{"model", payload_.model_name},
                       {"data_file", arguments_.text("data.file")},
                       {"init", arguments_.text("init")},
                       {"refresh", arguments_.text("output.refresh")},
                       {"num_threads", arguments_.text("num_threads")}};
  if (model_) settings.append_range(legend_of(*model_).settings());
  return settings;
}

Settings Job::head(int chain) const {
  Settings settings = description();
  for (auto& setting : arguments_.method_settings()) settings.push_back(std::move(setting));
  settings.insert(settings.end(), {{"id", std::to_string(id() + chain)},
                                   {"seed", std::to_string(seed())},
                                   {"sig_figs", std::to_string(digits())}});
  return settings;
}

DrawFile Job::open(std::vector<std::string> diagnostics, int chain) const {
  return {*model_,
          output_files()[chain],
          {head(chain), std::move(diagnostics), digits()},
          output_rng(seed(), id() + chain),
          listener()};
}

void Job::close(DrawFile& file, std::string_view time_label) const {
  if (!time_label.empty()) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began_;
    const std::string time = fmt::format(" Elapsed Time: {:.6f} seconds ({})", elapsed.count(), time_label);
    file.csv().comment(fmt::format(" \n{}\n ", time));
    // cmdstanr takes the time of generated quantities from here.
    fmt::print("\n{}\n\n", time);
  }
  file.csv().close();
  if (file.rejected() > 0)
    print_exception(describe_rejected_outputs(file.rejected(), file.first_rejection()));
}

}  // namespace stanc::cmdstan
