#include "client-lib/cli/terminal/output.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cwchar>
#include <iostream>
#include <system_error>

namespace idmint::cli {
namespace {

bool colour_wanted() {
  const char* no_colour = std::getenv("NO_COLOR");
  return on_capable_terminal() && (no_colour == nullptr || *no_colour == '\0');
}

// In terminal cells, of which a Chinese character takes two.
std::size_t width_of(const std::string& text) {
  std::wstring wide(text.size(), L'\0');
  const std::size_t length = std::mbstowcs(wide.data(), text.c_str(), wide.size());
  const int cells = length > wide.size() ? -1 : ::wcswidth(wide.data(), length);
  return cells < 0 ? text.size() : static_cast<std::size_t>(cells);
}

}  // namespace

void print(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(STDOUT_FILENO, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EPIPE) {
      throw ReaderGone{};
    } else if (errno == EAGAIN) {
      pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT};
      ::poll(&output, 1, -1);
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    }
  }
}

void complain(std::string_view message) { std::cerr << fmt::format("idmint: {}\n", printable(message)); }

void complain_in_lines(std::string_view message) {
  std::cerr << fmt::format("idmint: {}\n", printable_lines(message));
}

bool on_capable_terminal() {
  const char* terminal = std::getenv("TERM");
  return ::isatty(STDOUT_FILENO) == 1 && (terminal == nullptr || std::string_view{terminal} != "dumb");
}

std::string paint(Colour colour, std::string_view text) {
  static const bool wanted = colour_wanted();
  return wanted ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text) : std::string{text};
}

std::string wrap(std::string_view text, std::size_t columns, std::size_t indent) {
  const std::size_t room = columns - std::min(columns, indent);
  std::string lines;
  while (text.size() > room) {
    const std::size_t space = std::min(text.rfind(' ', room), text.find(' ', room));
    if (space == std::string_view::npos) break;
    lines += fmt::format("{}\n{}", text.substr(0, space), std::string(indent, ' '));
    text.remove_prefix(space + 1);
  }
  return fmt::format("{}{}\n", lines, text);
}

std::string format_table(const Table& table) {
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(printable(row[i])));
  }
  std::string text;
  for (const auto& row : table) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      line += cell + std::string(widths[i] - width_of(cell) + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += fmt::format("{}\n", &row == &table.front() ? paint(Colour::bold, line) : line);
  }
  return text;
}

}  // namespace idmint::cli
