#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The Redis protocol's syntax.
namespace idmint::server::resp {

// Reads commands: flat arrays of bulk strings, or a line of words. Nothing nests, and all sizes are bounded.
class CommandReader {
 public:
  static constexpr std::size_t max_words = 4097;  // MGET and 4,096 names
  static constexpr std::size_t max_word_bytes = 4096;
  static constexpr std::size_t max_command_bytes = 65'536;

  struct Progress {
    std::size_t consumed = 0;
    bool complete = false;
    std::string_view error;  // the connection can't go on
  };

  // Consumes as much of one command as `input` holds. A complete one stays until the next call.
  Progress read(std::string_view input);

  // Forgets a complete command, and frees its memory unless that is little.
  void clear();

  [[nodiscard]] std::size_t memory() const { return text_.capacity() + ends_.capacity() * sizeof ends_[0]; }

  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  [[nodiscard]] std::string_view operator[](std::size_t index) const {
    const std::size_t start = index == 0 ? 0 : ends_.at(index - 1);
    return {text_.data() + start, ends_.at(index) - start};
  }

 private:
  Progress read_header(std::string_view input);
  Progress read_line(std::string_view input);
  Progress read_word(std::string_view input);
  void add(std::string_view word);
  Progress fail(std::string why);

  std::string text_;
  std::vector<std::uint32_t> ends_;
  std::size_t missing_ = 0;  // words of the present array
  std::string error_;
};

void put_status(std::string& out, std::string_view text);
void put_error(std::string& out, std::string_view text);
void put_integer(std::string& out, std::uint64_t number);
void put_bulk(std::string& out, std::string_view text);
void put_array(std::string& out, std::size_t count);
void put_map(std::string& out, std::size_t pairs, bool resp3);
void put_null(std::string& out, bool resp3);

}  // namespace idmint::server::resp
