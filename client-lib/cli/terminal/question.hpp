#pragma once

#include <unistd.h>

#include <iostream>
#include <string>

#include "protocol/base/text.hpp"

namespace idmint::cli {

inline bool can_ask() { return ::isatty(STDIN_FILENO) != 0; }

// Anything but a yes is a no, and so is the end of the input.
inline bool ask_yes_or_no(const std::string& question) {
  // A question that went to a log file would look like a hang.
  const int terminal = ::isatty(STDERR_FILENO) != 0 ? STDERR_FILENO : STDIN_FILENO;
  const std::string prompt = question + " [y/N] ";
  if (::write(terminal, prompt.data(), prompt.size()) < 0) std::cerr << prompt;
  std::string line;
  std::getline(std::cin, line);
  const std::string answer = to_lower(trim(line));
  return answer == "y" || answer == "yes";
}

}  // namespace idmint::cli
