// What a client reads.
#include "protocol/ids/layout.hpp"
#include "protocol/wire/frame.hpp"
#include "tests/fuzz/target.hpp"

void idmint::fuzz(std::string_view input) {
  if (!read_header(input)) return;
  const std::string_view body = input.substr(header_bytes);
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
