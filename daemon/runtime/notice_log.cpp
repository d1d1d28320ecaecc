#include "daemon/runtime/notice_log.hpp"

#include <algorithm>
#include <utility>

#include "daemon/runtime/log.hpp"
#include "protocol/base/text.hpp"

namespace idmint::runtime {
namespace {

constexpr std::size_t notices_kept = 20;
constexpr std::uint64_t logged_in_full = 3;
constexpr Millis shortest_delay = 1s;
constexpr Millis longest_delay = 10min;

}  // namespace

void NoticeLog::record(core::Notice notice, core::Now now) {
  log(notice);
  keep({now.wall, std::move(notice)});
}

void NoticeLog::record_repeated(std::string_view topic, core::Notice notice, core::Now now) {
  log_counts(now.boot);
  Series& series = series_[topic];
  if (series.count == 0 || now.boot - series.last_at > longest_delay) series = {.since = now.wall};
  series.last_at = now.boot;
  if (++series.count <= logged_in_full) {
    log(notice);
  } else if (series.log_at == core::never) {
    series.delay = std::clamp(series.delay * 8, shortest_delay, longest_delay);
    series.log_at = now.boot + series.delay;
    wake_ = std::min(wake_, series.log_at);
  }
  if (series.count > 1)
    notice.text += fmt::format(" (the last of {} like it since {})", series.count, format_time(series.since));
  series.last = notice;
  std::erase_if(recent_, [topic](const PastNotice& past) { return past.topic == topic; });
  keep({now.wall, std::move(notice), topic});
}

void NoticeLog::log_counts(core::BootMs until) {
  if (until < wake_) return;
  wake_ = core::never;
  for (auto& [topic, series] : series_) {
    if (series.log_at != core::never && series.log_at <= until) {
      series.log_at = core::never;
      log(series.last);
    }
    wake_ = std::min(wake_, series.log_at);
  }
}

void NoticeLog::keep(PastNotice notice) {
  if (recent_.size() == notices_kept) recent_.pop_front();
  recent_.push_back(std::move(notice));
}

}  // namespace idmint::runtime
