// What a client reads.
#include "protocol/wire/frame.hpp"
#include "tests/fuzz/styles.hpp"
#include "tests/fuzz/target.hpp"

namespace idmint {
namespace {

void check_styled_grant(std::string_view body, Op asked) {
  const auto styled = read_styled_grant(body, asked);
  if (!styled) return;
  const auto& [grant, style] = *styled;
  require(style.form == grant.form && grant.run.last() <= max_id);
  if (style.text == IdStyle::Text::unknown) return require(asked == Op::next && !grant.loan);
  check_writing(style, grant.run.last());
  std::string again;
  put_reply(again, *styled, asked);
  require(read_styled_grant(std::string_view{again}.substr(header_bytes), asked).value().style == style);
}

void check_layout_reply(std::string_view body) {
  const auto layout = read_layout_reply(body);
  if (!layout) return;
  check_writing(layout->style, max_id);
  std::string again;
  put_reply(again, *layout);
  require(body.starts_with(again.substr(header_bytes)));
}

}  // namespace
}  // namespace idmint

void idmint::fuzz(std::string_view input) {
  if (!read_header(input)) return;
  const std::string_view body = input.substr(header_bytes);
  check_styled_grant(body, Op::next);
  check_styled_grant(body, Op::next_text);
  check_layout_reply(body);
  if (const auto texts = read_text_grant(body)) {
    std::string again;
    put_reply(again, *texts);
    require(body.starts_with(again.substr(header_bytes)));
  }
  const auto grant = read_grant(body);
  if (!grant) return;
  const Run& run = grant->run;
  require(run.count == 1 || (run.first < run.at(run.count - 1) && run.at(run.count - 1) <= max_id));
  std::string again;
  put_reply(again, *grant);
  require(body.starts_with(again.substr(header_bytes)));
}
