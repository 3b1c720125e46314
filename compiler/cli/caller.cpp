#include "cli/caller.hpp"

#include <utility>

namespace stanc {
namespace {

thread_local Caller* current_caller = nullptr;

}  // namespace

Caller::Scope::Scope(Caller* caller) : outer_(std::exchange(current_caller, caller)) {}
Caller::Scope::~Scope() { current_caller = outer_; }

Caller* Caller::current() { return current_caller; }

void Caller::tell(Tone tone, std::string_view text) {
  if (text.empty()) return;
  const std::scoped_lock lock(mutex_);
  messages_.push_back({tone, std::string(text)});
}

std::vector<Caller::Message> Caller::take_messages() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(messages_, {});
}

void Caller::set_bar(Bar bar) {
  const std::scoped_lock lock(mutex_);
  bar_ = std::move(bar);
}

Caller::Bar Caller::bar() {
  const std::scoped_lock lock(mutex_);
  return bar_;
}

}  // namespace stanc
