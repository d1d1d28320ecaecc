#include <unistd.h>

#include <iostream>

#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t ids_per_write = 16'384;

// Drawn on standard error once a run has taken a while, unless the IDs go to the terminal too.
class ProgressBar {
 public:
  explicit ProgressBar(std::uint64_t total) : total_(total) {}
  ProgressBar(ProgressBar&&) = delete;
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

// Gives false if the generator makes UUIDs. If it fails, the IDs that it did get are printed first.
bool print_integers(Generator& generator, std::size_t count) {
  std::vector<std::uint64_t> ids(count);
  std::exception_ptr failure;
  try {
    generator.fill(ids.data(), count);
  } catch (const Error& error) {
    if (error.code() == IDMINT_ERR_WRONG_KIND) return false;
    failure = std::current_exception();
    std::erase(ids, 0);
  }
  std::string lines;
  for (const std::uint64_t id : ids) {
    const fmt::format_int digits{id};
    lines.append(digits.data(), digits.size()) += '\n';
  }
  print(lines);
  if (failure) std::rethrow_exception(failure);
  return true;
}

void print_uuids(Generator& generator, std::size_t count) {
  std::string lines;
  for (; count > 0; --count) lines += generator.next_uuid().to_string() + '\n';
  print(lines);
}

}  // namespace

int next(const Target& target, const std::string& name, std::uint64_t count) {
  if (const auto refusal = check_name(name)) throw BadInput(refusal->message);
  Generator generator{name, {target.socket, target.timeout}};
  ProgressBar progress{count};
  bool integers = true;
  for (std::uint64_t done = 0; done < count; progress.show(done)) {
    const std::uint64_t batch = std::min(count - done, ids_per_write);
    integers = integers && print_integers(generator, batch);
    if (!integers) print_uuids(generator, batch);
    done += batch;
  }
  return 0;
}

}  // namespace idmint::cli
