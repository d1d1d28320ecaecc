#pragma once

#include <termios.h>

#include <optional>
#include <string_view>

#include "protocol/base/descriptor.hpp"
#include "protocol/base/time.hpp"

namespace idmint::cli {

// Where a live view goes. A terminal is redrawn in place, and left as it was found.
// Anything else gets one plain frame after another.
class Screen {
 public:
  Screen();
  Screen(Screen&&) = delete;
  ~Screen();

  [[nodiscard]] std::size_t columns() const;

  // What doesn't fit is cut off.
  void show(std::string_view frame) const;

  // False if the user wants to leave: by `q`, or by a signal.
  bool stays_for(Millis time);

 private:
  bool in_place_;
  std::optional<termios> keyboard_before_;
  Descriptor signals_;
};

}  // namespace idmint::cli
