#include "discrete/row_sums.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <tuple>

namespace stanc::discrete {
namespace {

/// A run of so many values is added to each of them.
constexpr std::size_t kShortRun = 8;

class Sum {
 public:
  void add(Real term, double weight = 1) {
    if (term.is_constant()) {
      constant_ += weight * term.constant();
    } else if (weight != 0) {
      terms_.push_back(term);
      weights_.emplace_back(weight);
    }
  }

  /// Call it once.
  Real total() {
    if (terms_.empty()) return constant_;
    if (constant_ != 0) {
      terms_.emplace_back(constant_);
      weights_.emplace_back(1.0);
    }
    return std::ranges::all_of(weights_, [](Real weight) { return weight.is(1); }) ? sum(terms_)
                                                                                   : dot(weights_, terms_);
  }

 private:
  double constant_ = 0;
  std::vector<Real> terms_, weights_;
};

/// Runs in the middle go to the nodes of a binary tree, whose leaves are the values.
class RunAdder {
 public:
  explicit RunAdder(std::size_t size) : up_to_(size), from_(size), leaves_(std::bit_ceil(size)) {}

  void add(Real term, double weight, Run run) {
    if (run.first == 0) return up_to_[run.last].add(term, weight);
    if (run.last + 1 == from_.size()) return from_[run.first].add(term, weight);
    tree_.resize(2 * leaves_);
    for (std::size_t low = leaves_ + run.first, end = leaves_ + run.last + 1; low < end; low /= 2, end /= 2) {
      if (low % 2 == 1) tree_[low++].add(term, weight);
      if (end % 2 == 1) tree_[--end].add(term, weight);
    }
  }

  /// Calls add(position, part) for each part of each value's sum.
  void finish(const auto& add) {
    const std::size_t size = from_.size();
    Real earlier = 0.0, later = 0.0;
    for (std::size_t k = 0; k < size; ++k) {
      from_[k].add(earlier);
      add(k, earlier = from_[k].total());
    }
    for (std::size_t k = size; k-- > 0;) {
      up_to_[k].add(later);
      add(k, later = up_to_[k].total());
    }
    std::vector<Real> inherited(tree_.size());
    for (std::size_t node = 1; node < std::min(tree_.size(), leaves_ + size); ++node) {
      tree_[node].add(inherited[node / 2]);
      inherited[node] = tree_[node].total();
      if (node >= leaves_) add(node - leaves_, inherited[node]);
    }
  }

 private:
  std::vector<Sum> up_to_, from_, tree_;
  std::size_t leaves_;
};

}  // namespace

void RowSums::add(Real term, double weight, Run run) {
  if (term.is(0) || weight == 0) return;
  pieces_.push_back(term.is_constant() ? Piece{1.0, weight * term.constant(), run}
                                       : Piece{term, weight, run});
  constexpr std::size_t kUntidy = 1 << 16;
  if (pieces_.size() > 2 * tidy_count_ + kUntidy) tidy();
}

void RowSums::tidy() {
  if (tidy_count_ == pieces_.size()) return;
  std::ranges::sort(pieces_, {}, [](const Piece& piece) {
    return std::tuple(piece.term.bits(), std::bit_cast<std::uint64_t>(piece.weight), piece.run.first);
  });
  tidy_count_ = 0;
  for (const Piece& piece : pieces_) {
    Piece* const previous = tidy_count_ > 0 ? &pieces_[tidy_count_ - 1] : nullptr;
    if (previous != nullptr && previous->term.bits() == piece.term.bits() &&
        previous->weight == piece.weight && previous->run.last + 1 == piece.run.first) {
      previous->run.last = piece.run.last;
    } else {
      pieces_[tidy_count_++] = piece;
    }
  }
  pieces_.resize(tidy_count_);
}

std::vector<double> RowSums::weights_of(std::span<const Piece> pieces) const {
  std::vector<double> weights(size_);
  std::optional<RunAdder> adder;
  for (const auto& [term, weight, run] : pieces) {
    if (run.last - run.first < kShortRun) {
      for (std::size_t k = run.first; k <= run.last; ++k) weights[k] += weight;
    } else {
      (adder ? *adder : adder.emplace(size_)).add(weight, 1, run);
    }
  }
  if (adder) adder->finish([&](std::size_t k, Real part) { weights[k] += part.constant(); });
  return weights;
}

std::vector<double> RowSums::constants() {
  tidy();
  // The bits of 1 are below those of any node.
  return weights_of(
      {pieces_.begin(), std::ranges::find_if(pieces_, [](const Piece& piece) { return !piece.term.is(1); })});
}

std::vector<Real> RowSums::sums(const std::vector<bool>& is_wanted, Real* shared) {
  tidy();
  std::vector<std::size_t> wanted;
  for (std::size_t k = 0; k < size_; ++k) {
    if (is_wanted[k]) wanted.push_back(k);
  }
  std::vector<Real> totals(size_);
  if (wanted.empty()) return totals;
  std::vector<Sum> sums(size_);
  Sum common;
  std::optional<RunAdder> adder;
  const auto add_many = [&](Real term, std::span<const double> weights) {
    const auto is_like_first = [&](std::size_t k) { return weights[k] == weights[wanted.front()]; };
    if (shared != nullptr && std::ranges::all_of(wanted, is_like_first))
      return common.add(term, weights[wanted.front()]);
    for (const std::size_t k : wanted) sums[k].add(term, weights[k]);
  };
  const auto add_one = [&](const Piece& piece) {
    const auto [first, last] = piece.run;
    if (shared != nullptr && first <= wanted.front() && last >= wanted.back())
      return common.add(piece.term, piece.weight);
    if (first == last) return sums[first].add(piece.term, piece.weight);
    (adder ? *adder : adder.emplace(size_)).add(piece.term, piece.weight, piece.run);
  };
  for (std::span<const Piece> rest = pieces_; !rest.empty();) {
    const Real term = rest.front().term;
    const std::span<const Piece> own(rest.begin(), std::ranges::find_if(rest, [&](const Piece& piece) {
                                       return piece.term.bits() != term.bits();
                                     }));
    rest = rest.subspan(own.size());
    if (term.is_constant() || own.size() * kShortRun >= size_) {
      add_many(term, weights_of(own));
    } else {
      std::ranges::for_each(own, add_one);
    }
  }
  if (adder) adder->finish([&](std::size_t k, Real part) { sums[k].add(part); });
  for (const std::size_t k : wanted) totals[k] = sums[k].total();
  if (shared != nullptr) *shared = common.total();
  return totals;
}

}  // namespace stanc::discrete
