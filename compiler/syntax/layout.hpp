// Breaks formatted text into lines.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "syntax/tree.hpp"

namespace stanc::syntax {

class Layout {
 public:
  explicit Layout(int width) : width_(width) {}

  /// Begins a statement's line, after an empty one if `gap`.
  void begin_line(int indentation, bool gap = false);
  void text(std::string_view text);
  /// A comment never moves to the next line. Its later lines keep their place relative to the first.
  void comment(std::string_view text, int source_column);

  /// A space, or a new line if what follows does not fit before the next break that binds as loosely.
  void soft_break(Precedence binding = Precedence::Conditional);
  void hard_break();

  /// Lines that begin between open() and close() line up with the place of open().
  void open();
  void close();

  std::string finish();

 private:
  struct Piece {
    enum class Kind : std::uint8_t { Text, Comment, SoftBreak, HardBreak, Open, Close };
    Kind kind{};
    std::string text{};
    int rank = 0;           ///< Of a SoftBreak: the lowest breaks first.
    int reach = 0;          ///< Of a SoftBreak: the width up to the next one of no higher rank.
    int source_column = 0;  ///< Of a Comment.
  };

  void measure();
  void write_pieces();
  void write(std::string_view text);
  void write_comment(const Piece& comment);
  void new_line(int indentation);

  int width_;
  std::vector<Piece> pieces_;
  int depth_ = 0;
  int indentation_ = 0;
  int column_ = 0;
  bool line_is_empty_ = true;
  std::string output_;
};

}  // namespace stanc::syntax
