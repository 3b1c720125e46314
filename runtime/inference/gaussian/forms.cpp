#include "inference/gaussian/forms.hpp"

#include <algorithm>
#include <ranges>

#include <boost/container_hash/hash.hpp>

#include "graph/recorder.hpp"

namespace stanc::gaussian {

Monomial operator*(Monomial a, Monomial b) {
  if (a.atom.bits() > b.atom.bits()) std::swap(a, b);
  // The bits of 1 are below those of any node.
  return {a.constant * b.constant, a.atom.is(1) ? b.atom : a.atom * b.atom};
}

void Total::add(Monomial term) {
  if (term.atom.is_constant()) {
    constant_ += term.constant;
  } else if (term.constant != 0) {
    constants_.emplace_back(term.constant);
    atoms_.push_back(term.atom);
  }
}

Real Total::value() const {
  if (atoms_.empty()) return constant_;
  const Real varying =
      atoms_.size() == 1 && constants_.front().is(1) ? atoms_.front() : dot(constants_, atoms_);
  return constant_ == 0 ? varying : varying + constant_;
}

Monomial Total::as_monomial() const {
  return atoms_.size() == 1 && constant_ == 0 ? Monomial{constants_.front().constant(), atoms_.front()}
                                              : Monomial::of(value());
}

void tidy(LinearForm& form) {
  // More monomials than this would multiply along a recurrence.
  constexpr std::size_t kMostMonomials = 4;
  current_recorder->spend(form.size() / 8);
  std::ranges::stable_sort(
      form, {}, [](const Part& part) { return std::pair(part.index, part.coefficient.atom.bits()); });
  LinearForm merged;
  for (const auto own : form | std::views::chunk_by([](auto&a, auto&b) { return a.index == b.index; })) {
    const std::size_t first = merged.size();
    for (const Part& part : own) {
      if (merged.size() > first && merged.back().coefficient.atom.bits() == part.coefficient.atom.bits()) {
        merged.back().coefficient.constant += part.coefficient.constant;
      } else {
        merged.push_back(part);
      }
    }
    if (merged.size() - first <= kMostMonomials) continue;
    Total total;
    for (const Part& part : std::span(merged).subspan(first)) total.add(part.coefficient);
    merged.resize(first + 1);
    merged.back().coefficient = Monomial::of(total.value());
  }
  std::erase_if(merged, [](const Part& part) { return part.coefficient.constant == 0; });
  form = std::move(merged);
}

std::size_t QuadraticForm::Hash::operator()(const Key& key) const {
  return boost::hash_value(std::tie(key.row, key.column, key.atom));
}

void QuadraticForm::add(const Cell& cell) {
  if (cell.column == kOne) return;
  const auto [position, is_new] =
      positions_.try_emplace({cell.row, cell.column, cell.coefficient.atom.bits()}, cells_.size());
  if (is_new) return cells_.push_back(cell);
  cells_[position->second].coefficient.constant += cell.coefficient.constant;
}

void QuadraticForm::add_linear(Monomial weight, std::span<const Part> form) {
  for (const auto& [index, coefficient] : form) add({kOne, index, Monomial{-1} * weight * coefficient});
}

void QuadraticForm::add_square(Monomial precision, std::span<const Part> form) {
  current_recorder->spend(form.size() * form.size() / 16);
  for (const auto& [column, right] : form) {
    if (column == kOne) break;
    const Monomial scaled = precision * right;
    for (const auto& [row, left] : form | std::views::reverse) {
      if (row < column) break;
      add({row, column, scaled * left});
    }
  }
}

}  // namespace stanc::gaussian
