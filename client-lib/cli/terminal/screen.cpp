#include "client-lib/cli/terminal/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <sstream>

#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

// The alternate screen, no cursor and no wrapping; and the reverse.
constexpr std::string_view enter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view leave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

// They are read rather than delivered, so that none ends the process before the terminal is put back.
Descriptor catch_ending_signals() {
  sigset_t ending;
  sigemptyset(&ending);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&ending, number);
  Descriptor signals{::signalfd(-1, &ending, SFD_CLOEXEC)};
  if (signals) ::sigprocmask(SIG_BLOCK, &ending, nullptr);
  return signals;
}

std::optional<termios> read_keys_at_once() {
  termios before{};
  if (::tcgetattr(STDIN_FILENO, &before) != 0) return std::nullopt;
  termios keys = before;
  keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  keys.c_cc[VMIN] = 1;
  keys.c_cc[VSUSP] = _POSIX_VDISABLE;  // the shell would be left on our screen
  ::tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  return before;
}

winsize window() {
  winsize size{};
  const bool known = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0;
  return known ? size : winsize{.ws_row = 24, .ws_col = 80};
}

}  // namespace

Screen::Screen() : in_place_(on_capable_terminal()), signals_(catch_ending_signals()) {
  if (!in_place_) return;
  print(enter);
  keyboard_before_ = read_keys_at_once();
}

Screen::~Screen() {
  if (keyboard_before_) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &*keyboard_before_);
  if (in_place_) std::cout << leave << std::flush;  // print() would throw if the terminal is gone
}

std::size_t Screen::columns() const { return in_place_ ? window().ws_col - 1U : 80; }

void Screen::show(std::string_view frame) const {
  if (!in_place_) return print(fmt::format("{}\n", frame));
  std::istringstream lines{std::string{frame}};
  std::string out;
  const winsize size = window();
  for (int row = 1; row <= size.ws_row; ++row) {
    std::string line;
    std::getline(lines, line);
    // The last column is wiped, since a line that is too long leaves its last character there.
    out += fmt::format("\x1b[{}H\x1b[K{}\x1b[{}G\x1b[K", row, line, size.ws_col);
  }
  print(out);
}

bool Screen::stays_for(Millis time) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + time;
  std::array<pollfd, 2> sources{{{.fd = signals_.get(), .events = POLLIN},
                                 {.fd = keyboard_before_ ? STDIN_FILENO : -1, .events = POLLIN}}};
  for (; time > 0ms; time = std::chrono::ceil<Millis>(end - Clock::now())) {
    if (::poll(sources.data(), sources.size(), static_cast<int>(time.count())) <= 0) continue;
    char key = 0;
    if (sources[0].revents != 0 || ::read(STDIN_FILENO, &key, 1) != 1 || key == 'q') return false;
  }
  return true;
}

}  // namespace idmint::cli
