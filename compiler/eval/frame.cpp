#include "eval/frame.hpp"

namespace stanc::eval {
namespace {

Real& present(const Frame::Change& change) { return change.part->mutable_reals()[change.offset]; }

/// Exchanges each change's value with the variable's.
void exchange(auto first, auto last) {
  for (; first != last; ++first) std::swap(present(*first), first->value);
}

}  // namespace

void Frame::overwrite(checked::Slot slot, Value& part, const Value& source) {
  write(slot, part, 0, source.reals());
  for (std::size_t k = 0; k < source.fields().size(); ++k) {
    overwrite(slot, part.fields()[k], source.fields()[k]);
  }
}

std::size_t Frame::open_arm() {
  ++open_arms_;
  return journal_.size();
}

std::vector<Frame::Change> Frame::close_arm(std::size_t mark) {
  std::vector<Change> changes(journal_.begin() + static_cast<std::ptrdiff_t>(mark), journal_.end());
  for (Change& change : changes) change.value = present(change);
  for (; journal_.size() > mark; journal_.pop_back()) present(journal_.back()) = journal_.back().value;
  --open_arms_;
  return changes;
}

void Frame::apply(std::span<const Change> changes) {
  for (const Change& change : changes) write(change.slot, *change.part, change.offset, {&change.value, 1});
}

void Frame::apply_either(Real condition, std::vector<Change> if_true, std::vector<Change> if_false) {
  // The false arm's state is put in place for a moment, so that what both arms wrote needs no search.
  std::vector<Change> saved = if_false;
  exchange(saved.begin(), saved.end());
  for (Change& change : if_true) change.value = merge(condition, change.value, present(change));
  exchange(saved.rbegin(), saved.rend());

  for (Change& change : if_false) change.value = merge(condition, present(change), change.value);
  apply(if_false);
  apply(if_true);
}

}  // namespace stanc::eval
