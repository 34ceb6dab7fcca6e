#pragma once

#include <string>
#include <string_view>

namespace hsde {

struct Token {
  enum class Kind { name, number, symbol, end_of_line, end };

  [[nodiscard]] bool is(char symbol) const { return kind == Kind::symbol && text[0] == symbol; }

  Kind kind = Kind::end;
  std::string text;
  double number = 0;
  std::size_t place = 0;  // in the source
};

/// Reads the text of `model.equations`. A line goes on after an operator, and within parentheses.
class Tokens {
 public:
  /// It points into `source`.
  explicit Tokens(std::string_view source);

  [[nodiscard]] const Token& next() const { return next_; }
  Token take();
  /// Takes the next if it is that `symbol`.
  bool accept(char symbol);
  void expect(char symbol);

  /// Refuses the text, and shows its line with a caret.
  [[noreturn]] void refuse_at(std::size_t place, const std::string& problem) const;

 private:
  void skip_blanks();
  Token read();

  std::string_view source_;
  std::size_t place_ = 0;
  int open_ = 0;  // parentheses
  Token next_{Token::Kind::end_of_line, ""};
};

}  // namespace hsde
