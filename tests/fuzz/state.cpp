// The input is a state file after its checksum, which is added here so that the records get read.
#include <boost/crc.hpp>

#include "config/reader/reader.hpp"
#include "daemon/core/config_check/config_check.hpp"
#include "daemon/disk/state_format.hpp"
#include "protocol/base/bytes.hpp"
#include "tests/fuzz/target.hpp"

void idmint::fuzz(std::string_view input) {
  require(!std::holds_alternative<disk::StateCopy>(disk::decode_state(input.substr(0, 40))));
  boost::crc_32_type crc;
  crc.process_bytes(input.data(), input.size());
  std::string bytes = "IDMINTST";
  put<std::uint32_t>(bytes, static_cast<std::uint32_t>(crc.checksum()));
  const auto decoded = disk::decode_state(bytes.append(input));
  const auto* copy = std::get_if<disk::StateCopy>(&decoded);
  if (copy == nullptr) return;

  const std::string again = disk::encode_state(*copy);
  require(disk::encode_state(std::get<disk::StateCopy>(disk::decode_state(again))) == again);
  static const config::Config config =
      config::parse_config("node: 1\ngenerators: {orders: {type: daily}}", "");
  core::apply_config(config, copy->snapshot, UnixMs{1'772'366'400s});
}
