#pragma once

#include <functional>
#include <string>

#include "config/stores.hpp"

namespace idmint::stores {

// Calls `connect` with each numeric address of the server's host in turn, until one call succeeds; for a Unix
// socket, once with the empty text. Client libraries don't move on from an address that is silent.
//
// `connect` fails by throwing StoreError. A fault that needs an admin ends the search, since the server has
// been found.
void connect_to_any_address(const config::SingleServer& server,
                            const std::function<void(const std::string& address)>& connect);

}  // namespace idmint::stores
