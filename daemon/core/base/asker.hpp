#pragma once

#include <cstdint>
#include <string>

namespace idmint::core {

// The server's number for a client connection, which has one request in the engine at a time.
using Ticket = std::uint64_t;

// How many IDs a client has taken from a lent cursor since the last report.
struct Taken {
  Ticket ticket = 0;
  std::uint64_t count = 0;
};

// Who is asking.
struct Asker {
  std::string user;            // such as "uid 1000"; `max_rate` holds for each
  std::string process;         // such as "pid 4242, checkout", for the log
  bool may_be_anyone = false;  // Several users appear as this one.
};

}  // namespace idmint::core
