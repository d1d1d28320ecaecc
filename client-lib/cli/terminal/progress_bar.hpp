#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace idmint::cli {

// Drawn on standard error once a run has taken a while, unless the results go to the terminal too.
class ProgressBar {
 public:
  // A `total` of 0 is unknown, as a pipe's size is; then only the count is shown. `things` is a literal.
  explicit ProgressBar(std::uint64_t total, std::string_view things = "IDs");
  ProgressBar(ProgressBar&&) = delete;
  ~ProgressBar() { erase(); }

  void show(std::uint64_t done) { show(done, done); }

  // For work that is measured in one unit, such as bytes, and counted in another, such as lines.
  void show(std::uint64_t done, std::uint64_t count);

  // Makes room for a message. A later `show` draws the bar again.
  void erase();

 private:
  using Clock = std::chrono::steady_clock;

  std::uint64_t total_;
  std::string_view things_;
  bool wanted_;
  bool drawn_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point draw_at_;
};

}  // namespace idmint::cli
