#include "formula/tokens.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "base/fail.hpp"
#include "base/spelling.hpp"

namespace hsde {
namespace {

bool is_letter(unsigned char byte) {
  return std::isalpha(byte) != 0 || byte == '_' || byte >= 0x80;
}

/// Not a later byte of a character of UTF-8.
bool starts_character(unsigned char byte) {
  return (byte & 0xC0U) != 0x80;
}

/// The bytes of the `line` before its ~, if they can only be the name of a channel; else 0.
std::size_t channel_length(std::string_view line) {
  const std::size_t end = line.find_first_of("~`=;#\n");
  return end != std::string_view::npos && line[end] == '~' ? end : 0;
}

}  // namespace

Tokens::Tokens(std::string_view source) : source_(source) {
  constexpr std::size_t longest = 20'000;
  if (source.size() > longest)
    refuse("model.equations has {} characters; the limit is {}.", source.size(), longest);
  next_ = read();
}

Token Tokens::take() {
  return std::exchange(next_, read());
}

bool Tokens::accept(char symbol) {
  const bool found = next_.is(symbol);
  if (found) take();
  return found;
}

void Tokens::expect(char symbol) {
  if (!accept(symbol)) refuse_at(next_.place, fmt::format(R"(a "{}" is missing here.)", symbol));
}

void Tokens::skip_blanks() {
  const bool goes_on = open_ > 0 || (next_.kind == Token::Kind::symbol && !next_.is(')'));
  while (place_ < source_.size()) {
    const unsigned char byte = source_[place_];
    if (byte == '#') {
      place_ = std::min(source_.find('\n', place_), source_.size());
    } else if (std::isspace(byte) != 0 && (byte != '\n' || goes_on)) {
      ++place_;
    } else {
      return;
    }
  }
}

Token Tokens::read() {
  using enum Token::Kind;
  skip_blanks();
  const std::string_view rest = source_.substr(place_);
  Token token{end, "", 0, place_};
  if (rest.empty()) return token;
  std::size_t length = 1;
  if (next_.kind == end_of_line && channel_length(rest) > 0) {
    length = channel_length(rest);
    std::string_view channel = trim(rest.substr(0, length));
    if (channel.size() > 2 && channel.starts_with('"') && channel.ends_with('"'))
      channel = channel.substr(1, channel.size() - 2);
    token = {name, std::string(channel), 0, place_};
  } else if (rest.starts_with("\u2212") || rest.starts_with("\u2013")) {
    // A dash of a word processor would pass for a letter.
    token = {symbol, "-", 0, place_};
    length = 3;
  } else if (is_letter(rest[0])) {
    const auto is_inside = [](unsigned char byte) {
      return (is_letter(byte) && byte != 0xE2) || std::isdigit(byte) != 0 || byte == '.';
    };
    length = std::find_if_not(rest.begin() + 1, rest.end(), is_inside) - rest.begin();
    token = {name, std::string(rest.substr(0, length)), 0, place_};
  } else if (rest[0] == '`') {
    length = rest.find_first_of("`\n", 1) + 1;
    if (length < 3 || rest[length - 1] != '`')
      refuse_at(place_, "a name and a closing ` must follow.");
    token = {name, std::string(rest.substr(1, length - 2)), 0, place_};
  } else if (std::isdigit(static_cast<unsigned char>(rest[0])) != 0 || rest[0] == '.') {
    const auto [after, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), token.number);
    if (error != std::errc()) refuse_at(place_, "this is no finite number.");
    length = after - rest.data();
    token.kind = number;
  } else if (rest[0] == '\n' || rest[0] == ';') {
    token.kind = end_of_line;
  } else if (std::string_view("+-*/^()=~,").find(rest[0]) != std::string_view::npos) {
    length = rest.starts_with("**") ? 2 : 1;
    token = {symbol, length == 2 ? "^" : std::string(1, rest[0]), 0, place_};
    open_ += token.is('(') ? 1 : token.is(')') ? -1 : 0;
  } else {
    refuse_at(
        place_,
        "this sign has no meaning here. Put a name that has signs or spaces between `backticks`.");
  }
  place_ += length;
  return token;
}

void Tokens::refuse_at(std::size_t place, const std::string& problem) const {
  if (place == source_.size() && source_.ends_with('\n')) --place;
  const std::string_view before = source_.substr(0, place);
  const std::size_t begin = before.rfind('\n') + 1;
  std::string line(source_.substr(begin, source_.find('\n', begin) - begin));
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' '; }, ' ');
  refuse("model.equations, line {}: {}\n    {}\n    {:>{}}", 1 + std::ranges::count(before, '\n'),
         problem, line, '^', 1 + std::ranges::count_if(before.substr(begin), starts_character));
}

}  // namespace hsde
