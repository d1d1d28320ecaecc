#include "client-lib/cli/terminal/progress_bar.hpp"

#include <unistd.h>

#include <iostream>
#include <utility>

#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/time.hpp"

namespace idmint::cli {
namespace {

constexpr Millis between_draws = 100ms;
constexpr std::size_t cells = 20;

}  // namespace

ProgressBar::ProgressBar(std::uint64_t total, std::string_view things)
    : total_(total),
      things_(things),
      wanted_(::isatty(STDERR_FILENO) == 1 && ::isatty(STDOUT_FILENO) == 0),
      draw_at_(started_ + between_draws) {}

void ProgressBar::show(std::uint64_t done, std::uint64_t count) {
  const Clock::time_point now = Clock::now();
  if (!wanted_ || now < draw_at_) return;
  draw_at_ = now + between_draws;
  drawn_ = true;

  if (done == 0 || done > total_) {
    std::cerr << fmt::format("\r{} {}\x1b[K", with_commas(count), things_);
    return;
  }
  const double share = static_cast<double>(done) / static_cast<double>(total_);
  const auto filled = static_cast<std::size_t>(share * cells);
  const std::chrono::duration<double> left = (now - started_) * (1 - share) / share;
  std::cerr << fmt::format(
      "\r[{}{}] {}%  {} {}, {} left\x1b[K", std::string(filled, '#'), std::string(cells - filled, '-'),
      static_cast<int>(share * 100), with_commas(count), things_,
      format_roughly(std::chrono::ceil<Millis>(std::min<std::chrono::duration<double>>(left, 24h * 36'500))));
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) std::cerr << "\r\x1b[K";
}

}  // namespace idmint::cli
