#pragma once

#include <string_view>

namespace idmint::runtime {

// Makes one entry in systemd's journal, with `code`, unless it is empty, in the field IDMINT_CODE. It may
// block. False if the journal can't be reached that way, as in a chroot or in a build without systemd.
bool send_to_journal(int priority, std::string_view message, std::string_view code);

}  // namespace idmint::runtime
