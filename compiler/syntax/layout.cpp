#include "syntax/layout.hpp"

#include <algorithm>
#include <utility>

#include "syntax/characters.hpp"

namespace stanc::syntax {
namespace {

constexpr int kWidestAlignment = 48;
constexpr int kContinuation = 4;
constexpr int kRanksPerDepth = static_cast<int>(Precedence::Postfix) + 1;

}  // namespace

void Layout::begin_line(int indentation, bool gap) {
  write_pieces();
  if (gap && !output_.empty()) {
    new_line(0);
    output_ += '\n';
  }
  indentation_ = indentation;
  new_line(indentation);
}

void Layout::text(std::string_view text) { pieces_.push_back({Piece::Kind::Text, std::string(text)}); }

void Layout::comment(std::string_view text, int source_column) {
  if (!pieces_.empty() && pieces_.back().kind == Piece::Kind::SoftBreak) pieces_.pop_back();
  pieces_.push_back(
      {.kind = Piece::Kind::Comment, .text = std::string(text), .source_column = source_column});
}

void Layout::soft_break(Precedence binding) {
  pieces_.push_back(
      {.kind = Piece::Kind::SoftBreak, .rank = depth_ * kRanksPerDepth + static_cast<int>(binding)});
}

void Layout::hard_break() {
  if (!pieces_.empty() && pieces_.back().kind == Piece::Kind::SoftBreak) pieces_.pop_back();
  pieces_.push_back({Piece::Kind::HardBreak});
}

void Layout::open() {
  ++depth_;
  pieces_.push_back({Piece::Kind::Open});
}

void Layout::close() {
  --depth_;
  pieces_.push_back({Piece::Kind::Close});
}

std::string Layout::finish() {
  begin_line(0);
  return std::move(output_);
}

void Layout::measure() {
  std::vector<Piece*> unmeasured;  // By rising rank; each holds minus the width before it.
  int width = 0;
  const auto end_reaches = [&](int rank) {
    for (; !unmeasured.empty() && unmeasured.back()->rank >= rank; unmeasured.pop_back())
      unmeasured.back()->reach += width;
  };
  for (Piece& piece : pieces_) {
    if (piece.kind == Piece::Kind::Text) width += count_characters(piece.text);
    if (piece.kind == Piece::Kind::HardBreak) end_reaches(0);
    if (piece.kind != Piece::Kind::SoftBreak) continue;
    end_reaches(piece.rank);
    piece.reach = -width++;
    unmeasured.push_back(&piece);
  }
  end_reaches(0);
}

void Layout::write_pieces() {
  measure();
  std::vector<int> margins{indentation_ + kContinuation};
  for (const Piece& piece : pieces_) {
    switch (piece.kind) {
      case Piece::Kind::Text:
        write(piece.text);
        break;
      case Piece::Kind::Comment:
        write_comment(piece);
        break;
      case Piece::Kind::HardBreak:
        new_line(margins.back());
        break;
      case Piece::Kind::Open:
        margins.push_back(column_ <= kWidestAlignment ? column_ : margins.back() + 2);
        break;
      case Piece::Kind::Close:
        margins.pop_back();
        break;
      case Piece::Kind::SoftBreak:
        if (column_ + piece.reach > width_ && column_ > margins.back() + kContinuation) {
          new_line(margins.back());
        } else {
          write(" ");
        }
        break;
    }
  }
  pieces_.clear();
}

/// Spaces are never doubled, and never begin a line.
void Layout::write(std::string_view text) {
  if (text.starts_with(' ') && (line_is_empty_ || output_.ends_with(' '))) text.remove_prefix(1);
  if (text.empty()) return;
  if (std::exchange(line_is_empty_, false)) output_.append(column_, ' ');
  output_ += text;
  column_ += count_characters(text);
}

void Layout::write_comment(const Piece& comment) {
  write(" ");
  const int margin = column_;
  std::string_view rest = comment.text;
  for (auto end = rest.find_first_of("\r\n"); end != std::string_view::npos;
       end = rest.find_first_of("\r\n")) {
    const bool is_blank = rest.find_first_not_of(" \t") == end;
    if (is_blank)
      output_ += '\n';
    else
      write(rest.substr(0, end));
    new_line(margin);
    rest.remove_prefix(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1));
    const std::size_t blanks = rest.find_first_not_of(" \t");
    column_ += std::max(static_cast<int>(blanks) - comment.source_column, 0);
    rest.remove_prefix(blanks);
  }
  write(rest);
}

void Layout::new_line(int indentation) {
  if (!std::exchange(line_is_empty_, true)) {
    output_.erase(output_.find_last_not_of(" \t") + 1);
    output_ += '\n';
  }
  column_ = indentation;
}

}  // namespace stanc::syntax
