#include <unistd.h>

#include <array>
#include <charconv>
#include <iostream>

#include <fmt/core.h>

#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "client-lib/src/handle.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/form.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t ids_per_write = 16'384;

// Drawn on standard error once a run has taken a while, unless the IDs go to the terminal too.
class ProgressBar {
 public:
  explicit ProgressBar(std::uint64_t total) : total_(total) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (drawn_) std::cerr << "\r\x1b[K";
  }

  void show(std::uint64_t done) {
    const Clock::time_point now = Clock::now();
    if (!wanted_ || now < draw_at_) return;
    draw_at_ = now + 100ms;
    drawn_ = true;

    constexpr std::size_t cells = 20;
    const double share = static_cast<double>(done) / static_cast<double>(total_);
    const auto filled = static_cast<std::size_t>(share * cells);
    const std::chrono::duration<double> left = (now - started_) * (1 - share) / share;
    std::cerr << fmt::format(
        "\r[{}{}] {}%  {} IDs, {} left\x1b[K", std::string(filled, '#'), std::string(cells - filled, '-'),
        static_cast<int>(share * 100), with_commas(done),
        format_roughly(
            std::chrono::ceil<Millis>(std::min<std::chrono::duration<double>>(left, 24h * 36'500))));
  }

 private:
  std::uint64_t total_;
  bool wanted_ = ::isatty(STDERR_FILENO) == 1 && ::isatty(STDOUT_FILENO) == 0;
  bool drawn_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point draw_at_ = started_ + 100ms;
};

void append_lines(const Grant& grant, std::string& lines) {
  std::array<char, uuid_text_bytes> text{};
  for (std::uint32_t i = 0; i < grant.run.count; ++i) {
    if (grant.form == Form::integer) {
      lines.append(text.data(), std::to_chars(text.begin(), text.end(), grant.run.at(i)).ptr);
    } else {
      write_uuid(complete_uuid(grant.form, grant.run.at(i)).bytes(), text.data());
      lines.append(text.data(), text.size());
    }
    lines += '\n';
  }
}

}  // namespace

int next(const Target& target, const std::string& name, std::uint64_t count) {
  if (const auto refusal = check_name(name)) throw BadInput(refusal->message);
  client::Handle handle{name, target.socket, target.timeout};
  ProgressBar progress{count};
  std::string lines;
  for (std::uint64_t done = 0; done < count;) {
    const auto taken = handle.take(std::min(count - done, ids_per_write));
    if (const auto* refusal = std::get_if<Refusal>(&taken)) throw Failure{*refusal};
    lines.clear();
    append_lines(std::get<Grant>(taken), lines);
    print(lines);
    done += std::get<Grant>(taken).run.count;
    progress.show(done);
  }
  return 0;
}

}  // namespace idmint::cli
