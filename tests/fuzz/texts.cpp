// Times, durations, names and pasted IDs. The first byte chooses among them.
#include "client-lib/cli/commands/ids.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"
#include "protocol/wire/names.hpp"
#include "tests/fuzz/target.hpp"

void idmint::fuzz(std::string_view input) {
  if (input.empty()) return;
  const std::string_view text = input.substr(1);
  switch (input.front()) {
    case 't': return require(parse_time(format_time(parse_time(text))) == parse_time(text));
    case 'd':
      require(!format_roughly(parse_duration(text)).empty());
      return require(parse_duration(format_duration(parse_duration(text))) == parse_duration(text));
    case 'o':
      return require(parse_utc_offset(format_utc_offset(parse_utc_offset(text))) == parse_utc_offset(text));
    case 'n': return require(check_name(text) || printable(text) == text);
    default: break;
  }
  const auto id = cli::read_pasted_id(text);
  if (!id) return;
  const auto* number = std::get_if<std::uint64_t>(&*id);
  require(cli::read_pasted_id(number != nullptr ? std::to_string(*number)
                                                : format_uuid(std::get<UuidBytes>(*id))) == id);
}
