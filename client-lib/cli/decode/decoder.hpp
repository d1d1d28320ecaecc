#pragma once

#include <map>

#include "client-lib/cli/commands/id_format.hpp"

namespace idmint::cli {

// What an ID holds. Its views last as long as the Decoder.
struct Decoded {
  std::string id;
  std::string plain_id;  // the number or the UUID, if `id` is not that
  bool is_uuid = false;
  std::string_view label;
  std::optional<UnixMs> time;
  bool in_future = false;
  std::vector<std::pair<std::string_view, std::uint64_t>> fields;
  std::optional<std::uint64_t> node;
  std::string_view host;
  std::vector<std::string_view> notes;  // why the result may not be what it seems
};

// When a UUID of version 1, 6 or 7 was made.
std::optional<UnixMs> time_in(const UuidBytes& uuid);

class Decoder {
 public:
  // This host made a node's IDs that are dated in [from, until).
  struct Tenure {
    std::string host;
    UnixMs from;
    UnixMs until;
  };
  using Hosts = std::map<std::uint64_t, std::vector<Tenure>>;  // by node number

  // `is_default` says that nobody chose the format, so that a hint at another may help.
  Decoder(IdFormat format, bool is_default, Hosts hosts)
      : format_(std::move(format)), is_default_(is_default), hosts_(std::move(hosts)) {}

  // Throws BadInput.
  [[nodiscard]] Decoded decode(const PastedId& id) const;

 private:
  void add_number(std::uint64_t number, Spelling spelling, Decoded& decoded) const;
  void add_layout_hint(std::uint64_t number, Spelling spelling, Decoded& decoded) const;

  IdFormat format_;
  bool is_default_;
  Hosts hosts_;
  Layout daily_{"daily"};
};

}  // namespace idmint::cli
