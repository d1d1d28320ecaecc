#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/descriptor.hpp"
#include "protocol/base/time.hpp"

// What passes between the daemon and systemd. Without systemd, all of it does nothing.
namespace idmint::runtime {

struct InheritedSocket {
  std::string name;  // its FileDescriptorName=
  Descriptor socket;
};

bool is_socket_activated();

// Copies of the listening sockets that systemd holds for us. Throws BadInput if one is unusable.
std::vector<InheritedSocket> inherited_sockets();

bool logs_to_journal();

// Makes one entry in systemd's journal, with `code`, unless it is empty, in the field IDMINT_CODE. It may
// block. False if the journal can't be reached that way, as in a chroot or in a build without systemd.
bool send_to_journal(int priority, std::string_view message, std::string_view code);

// How often to call notify_alive(); nothing if nobody listens.
std::optional<Millis> heartbeat_interval();

// Says that the daemon is ready, feeds the watchdog, and sets the line in `systemctl status`.
void notify_alive(const std::string& summary);
void notify_stopping();
bool has_been_ready();

// Only sets that line, which stays after the daemon has ended.
void notify_status(const std::string& summary);

}  // namespace idmint::runtime
