#include "daemon/server/front_ends/resp.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "protocol/base/text.hpp"

namespace idmint::server::resp {
namespace {

constexpr std::string_view line_end = "\r\n";
constexpr std::size_t max_length_line_bytes = 24;
constexpr std::size_t kept_bytes = 512;

struct Length {
  std::size_t line_bytes = 0;  // 0 while the line is incomplete
  std::optional<std::uint64_t> value;
};

bool starts_with_line_end(std::string_view text) {
  return text.size() >= 2 && text[0] == '\r' && text[1] == '\n';
}

// A line like "*3" or "$5".
Length read_length(std::string_view input) {
  const std::string_view line = input.substr(0, max_length_line_bytes);
  std::uint64_t value = 0;
  const auto [digits_end, error] = std::from_chars(line.begin() + 1, line.end(), value);
  if (error == std::errc{} && starts_with_line_end({digits_end, line.end()}))
    return {static_cast<std::size_t>(digits_end - line.begin()) + line_end.size(), value};
  const bool has_ended =
      line.size() == max_length_line_bytes || line.find(line_end) != std::string_view::npos;
  return {has_ended ? line.size() : 0};
}

bool is_binary(char byte) { return static_cast<unsigned char>(byte) < ' ' && byte != '\t' && byte != '\r'; }

void put_number_line(std::string& out, char type, std::uint64_t number) {
  std::array<char, 24> line{type};
  char* digits_end = std::to_chars(line.begin() + 1, line.end() - line_end.size(), number).ptr;
  out += std::string_view{line.begin(), std::ranges::copy(line_end, digits_end).out};
}

}  // namespace

[[gnu::flatten]] CommandReader::Progress CommandReader::read(std::string_view input) {
  Progress total;
  while (total.consumed < input.size() && !total.complete) {
    const std::string_view rest = input.substr(total.consumed);
    Progress part = missing_ == 0 ? read_header(rest) : read_word(rest);
    if (!part.error.empty()) return part;
    if (part.consumed == 0) break;
    total = {total.consumed + part.consumed, part.complete};
  }
  return total;
}

void CommandReader::clear() {
  text_.clear();
  ends_.clear();
  if (memory() <= kept_bytes) return;
  text_.shrink_to_fit();
  ends_.shrink_to_fit();
}

CommandReader::Progress CommandReader::read_header(std::string_view input) {
  clear();
  if (input.front() != '*') return read_line(input);
  const Length count = read_length(input);
  if (count.line_bytes == 0) return {};
  if (!count.value) return {.error = "'*' must be followed by a count of words, then CRLF"};
  if (*count.value > max_words)
    return fail(fmt::format("a command has at most {} words; split it into several", max_words));
  missing_ = *count.value;
  return {count.line_bytes};
}

CommandReader::Progress CommandReader::read_line(std::string_view input) {
  const std::size_t end = input.substr(0, max_word_bytes).find('\n');
  std::string_view line = input.substr(0, std::min(end, max_word_bytes));
  // A client of some other protocol may never send a line's end, so it is told without waiting for one.
  if (std::ranges::any_of(line, is_binary))
    return {.error = "this is neither a Redis command nor an idmint frame, which starts with the byte 0xD1"};
  if (line.size() == max_word_bytes) return fail(fmt::format("a line is at most {} bytes", max_word_bytes));
  if (end == std::string_view::npos) return {};

  // A web page can have a browser send a request here, whose body would be read as commands.
  line = trim(line);
  if (line.ends_with(" HTTP/1.1") || line.ends_with(" HTTP/1.0") || line.ends_with(" HTTP/2.0"))
    return {.error = "this is an HTTP request; send it to the port of `listen.http`"};
  while (!line.empty()) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t\r"));
    add(word);
    line = trim(line.substr(word.size()));
  }
  return {end + 1, size() > 0};
}

CommandReader::Progress CommandReader::read_word(std::string_view input) {
  if (input.front() != '$') return {.error = "a command must be a flat array of bulk strings"};
  const Length length = read_length(input);
  if (length.line_bytes == 0) return {};
  if (!length.value) return {.error = "'$' must be followed by a length, then CRLF"};
  if (*length.value > max_word_bytes) return fail(fmt::format("a word is at most {} bytes", max_word_bytes));
  if (text_.size() + *length.value > max_command_bytes)
    return fail(fmt::format("a command is at most {} bytes; split it into several", max_command_bytes));

  const std::size_t end = length.line_bytes + *length.value;
  if (input.size() < end + line_end.size()) return {};
  if (!starts_with_line_end(input.substr(end))) return {.error = "a word is longer than its stated length"};
  add(input.substr(length.line_bytes, *length.value));
  return {end + line_end.size(), --missing_ == 0};
}

// Inlined, it would let GCC see the limit on a word's length, and pick a copy that is slow for short words.
[[gnu::noinline, gnu::flatten]] void CommandReader::add(std::string_view word) {
  text_ += word;
  ends_.push_back(static_cast<std::uint32_t>(text_.size()));
}

CommandReader::Progress CommandReader::fail(std::string why) {
  error_ = std::move(why);
  return {.error = error_};
}

void put_status(std::string& out, std::string_view text) { out += fmt::format("+{}{}", text, line_end); }

// A line break in the text would end the reply early, and what follows would be read as the next one.
void put_error(std::string& out, std::string_view text) {
  out += fmt::format("-{}{}", printable(text), line_end);
}

void put_integer(std::string& out, std::uint64_t number) { put_number_line(out, ':', number); }

void put_bulk(std::string& out, std::string_view text) {
  put_number_line(out, '$', text.size());
  out += text;
  out += line_end;
}

void put_array(std::string& out, std::size_t count) { put_number_line(out, '*', count); }

void put_map(std::string& out, std::size_t pairs, bool resp3) {
  put_number_line(out, resp3 ? '%' : '*', resp3 ? pairs : pairs * 2);
}

void put_null(std::string& out, bool resp3) { out += resp3 ? "_\r\n" : "$-1\r\n"; }

}  // namespace idmint::server::resp
