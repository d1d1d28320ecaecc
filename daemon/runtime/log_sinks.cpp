#include "daemon/runtime/log_sinks.hpp"

#include <poll.h>
#include <syslog.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <spdlog/details/null_mutex.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>

#include "daemon/runtime/systemd.hpp"

namespace idmint::runtime {
namespace {

using Message = spdlog::details::log_msg;

std::string_view view(spdlog::string_view_t text) { return {text.data(), text.size()}; }

int priority_of(const Message& message) {
  switch (message.level) {
    case spdlog::level::debug: return LOG_DEBUG;
    case spdlog::level::info: return LOG_INFO;
    case spdlog::level::warn: return LOG_WARNING;
    default: return LOG_ERR;
  }
}

// The members of a JSON line that come from the message. Its text is printable, so JSON takes it as it is,
// but for two characters.
class JsonMembers final : public spdlog::custom_flag_formatter {
 public:
  void format(const Message& message, const std::tm& /*time*/, spdlog::memory_buf_t& line) override {
    if (message.logger_name.size() > 0) add("code", view(message.logger_name), line);
    add("message", view(message.payload), line);
  }
  [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMembers>();
  }

 private:
  static void add(std::string_view key, std::string_view text, spdlog::memory_buf_t& line) {
    fmt::format_to(std::back_inserter(line), R"(,"{}":")", key);
    for (const char letter : text) {
      if (letter == '"' || letter == '\\') line.push_back('\\');
      line.push_back(letter);
    }
    line.push_back('"');
  }
};

class Sink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 protected:
  std::string text_of(const Message& message) {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    return {line.data(), line.size()};
  }
  void flush_() override {}
};

// spdlog's own sink goes through stdio. While it was stuck, it would hold a lock that an assertion's message
// and exit() need.
class StreamSink : public Sink {
 public:
  explicit StreamSink(bool with_priority) : with_priority_(with_priority) {}

 protected:
  void sink_it_(const Message& message) override {
    const std::string priority = with_priority_ ? fmt::format("<{}>", priority_of(message)) : "";
    // A disk that filled up may have taken half of the last line.
    const std::string line = fmt::format("{}{}{}\n", is_mid_line_ ? "\n" : "", priority, text_of(message));
    for (std::string_view rest = line; !rest.empty();) {
      if (const ssize_t count = ::write(STDERR_FILENO, rest.data(), rest.size()); count > 0) {
        is_mid_line_ = rest[static_cast<std::size_t>(count) - 1] != '\n';
        rest.remove_prefix(static_cast<std::size_t>(count));
      } else if (errno == EAGAIN) {  // Whoever shares the pipe may have made it non-blocking.
        pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
        ::poll(&output, 1, -1);
      } else if (errno != EINTR) {
        throw std::system_error{errno, std::generic_category()};
      }
    }
  }

 private:
  bool with_priority_;
  bool is_mid_line_ = false;
};

// spdlog's own sink can't add a field.
class JournalSink final : public StreamSink {
 public:
  JournalSink() : StreamSink(true) {}

 protected:
  void sink_it_(const Message& message) override {
    if (!send_to_journal(priority_of(message), text_of(message), view(message.logger_name)))
      StreamSink::sink_it_(message);
  }
};

}  // namespace

std::unique_ptr<spdlog::sinks::sink> make_sink(Destination destination, config::LogFormat format,
                                               bool is_bare) {
  const char* text = is_bare ? "%v" : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v";
  const char* json = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l"%*})";
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc, "");
  formatter->add_flag<JsonMembers>('*').set_pattern(format == config::LogFormat::json ? json : text);

  std::unique_ptr<spdlog::sinks::sink> sink =
      destination == Destination::journal ? std::make_unique<JournalSink>()
                                          : std::make_unique<StreamSink>(destination != Destination::stream);
  sink->set_formatter(std::move(formatter));
  return sink;
}

}  // namespace idmint::runtime
