#pragma once

#include <functional>

namespace idmint::server {

// Gives what `run` gives, or throws what it throws.
//
// systemd starts the daemon again for as long as a connection waits on its socket. So if `run` refuses to
// start there, this stays for a second, which bounds the rate of starts, and tells the clients why. It also
// calls `run` again in that second, since a `systemctl start` that comes meanwhile shares this start's
// result.
int run_or_tell_clients(const std::function<int()>& run);

}  // namespace idmint::server
