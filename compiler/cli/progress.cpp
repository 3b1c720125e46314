#include "cli/progress.hpp"

#include <string>

#include <fmt/core.h>

#include "cli/terminal.hpp"

namespace stanc {
namespace {

constexpr std::chrono::milliseconds kBarInterval{100};
constexpr std::chrono::milliseconds kLineInterval{5000};
/// More bars than this might scroll off the screen, where they cannot be redrawn.
constexpr int kMostBars = 20;
constexpr int kBarWidth = 30;

struct Stage {
  const char* name;
  int done;
  int length;
};

Stage stage_of(const Progress& progress, const SamplerSettings& settings) {
  if (progress.warming_up) return {"warmup", progress.warmup_done, settings.warmup};
  return {"draw", progress.draws_done, settings.draws};
}

}  // namespace

ProgressDisplay::ProgressDisplay(const SamplerSettings& settings, int first_chain_id, int chains,
                                 std::optional<int> refresh, bool has_terminal_alone)
    : settings_(settings),
      first_chain_id_(first_chain_id),
      refresh_(refresh),
      bars_(caller_ != nullptr || (has_terminal_alone && is_terminal(stderr) && chains <= kMostBars)) {
  const Clock::time_point due = Clock::now() + (bars_ ? kBarInterval : kLineInterval);
  for (int chain = 0; chain < chains; ++chain) lines_.push_back({{first_chain_id + chain, 0, 0, true}, due});
}

bool ProgressDisplay::is_due(const Progress& progress, ChainLine& line) const {
  if (refresh_ == 0) return false;
  const bool finished = !progress.warming_up && progress.draws_done == settings_.draws;
  if (finished && (bars_ || line.appeared || refresh_)) return true;
  if (refresh_) {
    const int done = stage_of(progress, settings_).done;
    return done > 0 && done % *refresh_ == 0;
  }
  const Clock::time_point now = Clock::now();
  if (now < line.due) return false;
  line.due = now + (bars_ ? kBarInterval : kLineInterval);
  return true;
}

void ProgressDisplay::update(const Progress& progress) {
  ChainLine& line = lines_[progress.chain_id - first_chain_id_];
  if (!is_due(progress, line)) return;
  line.appeared = true;
  const std::lock_guard lock(mutex_);
  line.shown = progress;
  if (caller_ != nullptr) return caller_->set_bar(joint_bar());
  if (bars_) return draw_bars();
  const Stage stage = stage_of(progress, settings_);
  show(fmt::format("chain {}: {} {} of {}{}\n", progress.chain_id, stage.name, stage.done,
                   progress.warming_up && settings_.stop_when_settled ? "at most " : "", stage.length));
}

void ProgressDisplay::interject(const std::function<void()>& write) {
  const std::lock_guard lock(mutex_);
  erase_bars();
  write();
}

Caller::Bar ProgressDisplay::joint_bar() const {
  Caller::Bar bar{"Iterations"};
  for (const ChainLine& line : lines_) {
    bar.done += line.shown.warmup_done + line.shown.draws_done;
    bar.total += (line.shown.warming_up ? settings_.warmup : line.shown.warmup_done) + settings_.draws;
  }
  return bar;
}

void ProgressDisplay::draw_bars() {
  std::string text = bars_drawn_ ? fmt::format("\r\x1b[{}A", lines_.size()) : "";
  for (const ChainLine& line : lines_) {
    const Stage stage = stage_of(line.shown, settings_);
    const std::string filled(static_cast<std::size_t>(stage.done) * kBarWidth / std::max(1, stage.length),
                             line.shown.warming_up ? '-' : '#');
    text += fmt::format("chain {:<3}[{:<{}}] {} {}/{}\x1b[K\n", line.shown.chain_id, filled, kBarWidth,
                        stage.name, stage.done, stage.length);
  }
  show(text);
  bars_drawn_ = true;
}

void ProgressDisplay::erase_bars() {
  if (bars_drawn_) show(fmt::format("\r\x1b[{}A\x1b[J", lines_.size()));
  bars_drawn_ = false;
}

void JobProgress::operator()(std::string_view label, std::size_t done, std::size_t total) {
  if (caller_ != nullptr) caller_->throw_if_stopped();
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now < due_) return;
  if (caller_ != nullptr) {
    due_ = now + kBarInterval;
    return caller_->set_bar({std::string(label), done, total});
  }
  is_drawn_ = is_terminal(stderr);
  due_ = now + (is_drawn_ ? kBarInterval : kLineInterval);
  const std::string text = fmt::format("{}: {} of {}", label, done, total);
  show(is_drawn_ ? fmt::format("\r{}\x1b[K", text) : text + '\n');
}

void JobProgress::erase() {
  const std::lock_guard lock(mutex_);
  if (is_drawn_) show("\r\x1b[K");
  is_drawn_ = false;
}

}  // namespace stanc
