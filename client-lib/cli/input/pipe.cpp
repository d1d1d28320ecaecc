#include "client-lib/cli/input/pipe.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "client-lib/cli/terminal/output.hpp"

namespace idmint::cli {
namespace {

// A file of the wrong kind would otherwise fill the terminal.
constexpr std::uint64_t failures_shown = 100;

// 0 unless the input is a file.
std::uint64_t input_bytes(int input) {
  struct stat file{};
  const bool known = ::fstat(input, &file) == 0 && S_ISREG(file.st_mode);
  return known ? static_cast<std::uint64_t>(file.st_size) : 0;
}

}  // namespace

Pipe::Pipe(int input) : input_(input), progress_(input_bytes(input), "lines") {}

void Pipe::read(const std::function<void(std::string_view)>& take) {
  const bool typed = ::isatty(input_) == 1;
  std::array<char, 65'536> buffer{};
  std::uint64_t bytes = 0;
  std::uint64_t lines = 0;
  for (ssize_t count = 0; (count = ::read(input_, buffer.data(), buffer.size())) != 0;) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read the input");
    const std::string_view piece{buffer.data(), static_cast<std::size_t>(count)};
    if (bytes == 0 && (piece.starts_with("\xFF\xFE") || piece.starts_with("\xFE\xFF")))
      throw BadInput("the input is UTF-16; save it as UTF-8, or pipe it through `iconv -f utf-16`");
    take(piece);
    flush();
    bytes += piece.size();
    for (std::size_t at = 0; (at = piece.find('\n', at)) != std::string_view::npos; ++at) ++lines;
    if (!typed) progress_.show(bytes, lines);
  }
}

void Pipe::note(std::string_view message) {
  flush();
  progress_.erase();
  complain(message);
}

void Pipe::fail(std::uint64_t line, std::string_view message) {
  if (++failures_ > failures_shown) return;
  note(line == 0 ? std::string{message} : fmt::format("line {}: {}", line, message));
}

int Pipe::finish() {
  flush();
  if (failures_ > failures_shown)
    note(fmt::format("{} more failed, and are not shown", with_commas(failures_ - failures_shown)));
  return failures_ > 0 ? 1 : 0;
}

void Pipe::flush() {
  print(output_);
  output_.clear();
}

}  // namespace idmint::cli
