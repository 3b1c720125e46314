// The public Job: a command of the command line, with a Caller in the terminal's place.
#include <algorithm>
#include <future>
#include <ranges>
#include <set>
#include <thread>

#include <fmt/core.h>
#include <mini_stanc_commands.hpp>

#include "api/arrays.hpp"
#include "api/model_state.hpp"
#include "cli/caller.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"

namespace mini_stanc {
namespace {

using stanc::Caller;

constexpr std::chrono::seconds kPatience{1};

std::set<std::string, std::less<>> option_names() {
  std::set<std::string, std::less<>> names;
  for (const stanc::CommandEntry& entry : stanc::commands()) {
    for (const stanc::Option& option : entry.make()->options()) {
      if (option.names.contains("--")) names.insert(option.names.substr(option.names.find("--")));
    }
  }
  return names;
}

/// With `adapt_delta` for --adapt-delta.
std::string respelt(std::string text) {
  for (std::size_t at = 0; (at = text.find("--", at)) != std::string::npos; ++at) {
    static const auto options = option_names();
    std::string name = text.substr(at, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", at) - at);
    if (!options.contains(name)) continue;
    std::ranges::replace(name, '-', '_');
    text.replace(at, name.size(), fmt::format("`{}`", name.substr(2)));
  }
  return text;
}

Caller::Fit held_fit(const std::string& name, Request::Fit fit) {
  const std::size_t width = fit.draws.columns.size();
  if (fit.draws.rows() == 0) throw Error(name + " has no draws");
  Caller::Fit held;
  for (Chain& chain : fit.draws.chains) {
    if (chain.values.size() % width != 0 || chain.warmup.size() % width != 0)
      throw Error(fmt::format("the rows of {} do not each have {} values", name, width));
    held.chains.emplace_back(
        name, std::make_shared<stanc::HeldChain>(
                  fit.draws.columns,
                  stanc::Chain{std::move(chain.values), std::move(chain.warmup), std::move(chain.settings)}));
  }
  if (fit.data) held.data = data_set(*fit.data, "data");
  return held;
}

void hold_inputs(Request request, Caller& caller) {
  caller.programs = std::move(request.programs);
  for (const auto& [name, arrays] : request.data) caller.data.emplace(name, data_set(arrays, name));
  for (auto& [name, fit] : request.fits) caller.fits.emplace(name, held_fit(name, std::move(fit)));
}

int run(Request request, Caller& caller) {
  const Caller::Scope scope(&caller);
  const std::vector<std::string> arguments = std::move(request.arguments);
  std::vector<const char*> words = {"mini-stanc"};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  try {
    hold_inputs(std::move(request), caller);
    return stanc::dispatch(static_cast<int>(words.size()), words.data());
  } catch (const Caller::Stopped&) {
    stanc::print_error("interrupted");
  } catch (const std::bad_alloc&) {
    stanc::print_error("out of memory");
  } catch (const std::exception& error) {
    stanc::print_error(error.what());
  }
  return 1;
}

}  // namespace

struct Job::State {
  Caller caller;
  std::promise<int> promised_code;
  std::shared_future<int> code = promised_code.get_future();
  /// Only the owner's thread uses these.
  std::vector<Message> messages;
  std::string errors;

  void collect_messages() {
    for (auto& [tone, text] : caller.take_messages()) {
      using enum Caller::Tone;
      if (tone == Error) {
        errors += (errors.empty() ? "" : "\n") + respelt(std::move(text));
      } else if (tone == Text) {
        messages.push_back({Tone::Text, std::move(text)});
      } else {
        messages.push_back({tone == Note ? Tone::Note : Tone::Warning, respelt(std::move(text))});
      }
    }
  }
};

Job::Job(Request request) : state_(std::make_shared<State>()) {
  std::thread([state = state_, request = std::move(request)]() mutable {
    state->promised_code.set_value(run(std::move(request), state->caller));
  }).detach();
}

void Job::stop() {
  if (state_ && !state_->caller.stop_requested.exchange(true)) wait(kPatience);
}

bool Job::wait(std::chrono::milliseconds longest) {
  return state_->code.wait_for(longest) == std::future_status::ready;
}

std::vector<Job::Message> Job::take_messages() {
  state_->collect_messages();
  return std::exchange(state_->messages, {});
}

std::string Job::progress() const {
  constexpr std::size_t kWidth = 24;
  const auto [label, done, total] = state_->caller.bar();
  if (label.empty()) return "";
  if (total == 0) return fmt::format("{:.32} {}", label, done);
  return fmt::format("{:.32} [{:{}}] {}/{}", label, std::string(std::min(done, total) * kWidth / total, '#'),
                     kWidth, done, total);
}

Result Job::take_result() {
  const int code = state_->code.get();
  state_->collect_messages();
  if (code != 0 && code != stanc::kProblemsFound)
    throw Error(state_->errors.empty() ? "the command failed" : state_->errors);
  Caller& caller = state_->caller;
  Result result{
      code != 0, respelt(std::move(caller.output)), std::move(caller.json), {}, std::move(caller.documents)};
  for (const std::shared_ptr<stanc::HeldChain>& held : std::exchange(caller.chains, {})) {
    result.draws.columns = std::move(held->columns);
    stanc::Chain& chain = held->chain;
    result.draws.chains.push_back(
        {std::move(chain.values), std::move(chain.warmup), std::move(chain.settings)});
  }
  return result;
}

}  // namespace mini_stanc
