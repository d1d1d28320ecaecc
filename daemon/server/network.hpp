#pragma once

#include <optional>

#include "protocol/base/descriptor.hpp"
#include "protocol/wire/address.hpp"

// The kernel's side of TCP.
namespace idmint::server {

// `setting` names the address in messages. Throws BadInput.
Descriptor listen_on(const HostPort& address, std::string_view setting);

[[nodiscard]] int family_of(int socket);
[[nodiscard]] HostPort own_address(int socket);

// Gives nothing if the connection has been reset.
[[nodiscard]] std::optional<HostPort> peer_address(int socket);

// Has replies sent at once, and has the kernel find a peer that vanished without closing.
void tune_connection(int socket);

}  // namespace idmint::server
