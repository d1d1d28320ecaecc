#include "daemon/runtime/log.hpp"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <sstream>
#include <thread>

#include "daemon/runtime/log_sinks.hpp"
#include "daemon/runtime/memory.hpp"
#include "daemon/runtime/systemd.hpp"
#include "daemon/runtime/worker.hpp"
#include "protocol/base/text.hpp"

namespace idmint::runtime {
namespace {

using config::LogFormat;
using config::LogLevel;

constexpr std::size_t most_bytes_waiting = 1U << 20U;
constexpr Millis stuck_after = 1s;
constexpr Millis longest_flush = 5s;

std::atomic<LogLevel> least_level = LogLevel::info;
std::atomic<LogFormat> present_format = LogFormat::text;
std::atomic<std::size_t> unwritten = 0;  // lines that wait, or are being written

struct Line {
  LogLevel level = LogLevel::info;
  std::string text;
  std::string code;
  LogFormat format = present_format;
  spdlog::log_clock::time_point time = spdlog::log_clock::now();

  [[nodiscard]] std::size_t bytes() const { return sizeof(Line) + text.size(); }
};

bool write(spdlog::sinks::sink& sink, const Line& line) noexcept try {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  sink.log({line.time, {}, line.code, levels.at(static_cast<std::size_t>(line.level)), line.text});
  return true;
} catch (const std::exception&) {
  return false;
}

// The lines that wait, and the thread that hands them to a sink. spdlog's async logger won't do: it has no
// room for a line's code, nobody can wait for it, and at the exit it waits for a stuck sink without end.
class Writer {
 public:
  // It is never destroyed, since its thread may be stuck.
  static Writer& get() {
    static Writer& writer = *new Writer;
    return writer;
  }

  // The oldest lines make room, since the newest say how things stand, and why the daemon ended.
  void add(Line line) {
    const std::lock_guard lock{mutex_};
    bytes_ += lines_.emplace_back(std::move(line)).bytes();
    ++unwritten;
    for (; bytes_ > most_bytes_waiting && lines_.size() > 1; ++dropped_, --unwritten) pop();
    has_lines_.notify_one();
  }

 private:
  Writer() {
    prepare_memory();
    const SignalsBlocked blocked;
    std::thread thread{[this] { run(); }};
    pthread_setname_np(thread.native_handle(), "idmintd-log");
    thread.detach();

    std::atexit(flush_log);
    std::signal(SIGABRT, [](int number) {
      flush_log();
      std::signal(number, SIG_DFL);
      std::raise(number);
    });
  }

  Line pop() {
    Line line = std::move(lines_.front());
    lines_.pop_front();
    bytes_ -= line.bytes();
    return line;
  }

  [[noreturn]] void run() {
    for (std::uint64_t lost = 0;; --unwritten) {
      std::unique_lock lock{mutex_};
      has_lines_.wait(lock, [this] { return !lines_.empty(); });
      const Line line = pop();
      lost += std::exchange(dropped_, 0);
      lock.unlock();

      spdlog::sinks::sink& sink = line.format == LogFormat::json ? *json_ : *text_;
      if (lost > 0 && tell_of_loss(sink, lost, line)) lost = 0;
      if (!write(sink, line)) ++lost;
    }
  }

  static bool tell_of_loss(spdlog::sinks::sink& sink, std::uint64_t lost, const Line& next) noexcept try {
    return write(sink, {.level = LogLevel::warning,
                        .text = fmt::format("{} lines found the log full, and were dropped; see to whatever "
                                            "reads or stores it (log_full)",
                                            lost),
                        .code = "log_full",
                        .time = next.time});
  } catch (const std::bad_alloc&) {
    return false;
  }

  // The journal adds the time and the level itself.
  static std::unique_ptr<spdlog::sinks::sink> sink_for(LogFormat format) {
    return make_sink(logs_to_journal() ? Destination::journal : Destination::stream, format,
                     logs_to_journal());
  }

  std::unique_ptr<spdlog::sinks::sink> text_ = sink_for(LogFormat::text);
  std::unique_ptr<spdlog::sinks::sink> json_ = sink_for(LogFormat::json);

  std::mutex mutex_;  // It guards the rest, and is never held during a write.
  std::condition_variable has_lines_;
  std::deque<Line> lines_;
  std::size_t bytes_ = 0;
  std::uint64_t dropped_ = 0;
};

void log_at(LogLevel level, std::string_view text, std::string_view code) {
  if (level >= least_level) Writer::get().add({level, printable(text), printable(code)});
}

}  // namespace

void configure_log(config::Log settings) {
  least_level = settings.level;
  present_format = settings.format;
}

void log(core::Severity severity, std::string_view text, std::string_view code) {
  constexpr std::array levels{LogLevel::info, LogLevel::warning, LogLevel::error};
  log_at(levels.at(static_cast<std::size_t>(severity)), text, code);
}

bool logs_debug() { return least_level == LogLevel::debug; }
void log_debug(std::string_view text) { log_at(LogLevel::debug, text, {}); }

// A signal handler calls it, so it takes no lock.
void flush_log() {
  Millis progress_at = 0ms;
  for (Millis waited = 0ms; waited < std::min(progress_at + stuck_after, longest_flush); waited += 1ms) {
    const std::size_t before = unwritten;
    if (before == 0) return;
    std::this_thread::sleep_for(1ms);
    if (unwritten < before) progress_at = waited;
  }
}

// It goes by the stream, since the journal may not find the unit of a process that has ended by the time it
// reads the entry from its socket.
void log_fatal(std::string_view lines) {
  flush_log();
  const LogFormat format = present_format;
  const auto sink =
      make_sink(logs_to_journal() ? Destination::journal_stream : Destination::stream, format, true);
  std::vector<std::string> texts;
  std::istringstream stream{std::string{lines}};
  for (std::string text; std::getline(stream, text);) texts.push_back(printable(text));
  if (format == LogFormat::json) texts = {join(texts_of(texts, trim), " ")};
  for (const std::string& text : texts) write(*sink, {LogLevel::error, text});
}

}  // namespace idmint::runtime
