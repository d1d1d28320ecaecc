#pragma once

#include <cstdint>
#include <string>

namespace idmint::core {

// The edge's name for whoever asked. It has one request in the engine at a time.
using Ticket = std::uint64_t;

// A client has taken so many IDs from a lent cursor.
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
