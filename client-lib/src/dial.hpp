#pragma once

#include <chrono>
#include <string_view>
#include <variant>

#include "protocol/base/descriptor.hpp"
#include "protocol/base/time.hpp"

// How a client gets a socket that is connected to the daemon.
namespace idmint::client {

using Deadline = std::chrono::steady_clock::time_point;

inline Millis until(Deadline deadline) {
  return std::max(std::chrono::ceil<Millis>(deadline - std::chrono::steady_clock::now()), Millis{0});
}

// Asks the program whether to give up a wait, as idmint_options describes.
struct ShouldStop {
  int (*function)(void* context) = nullptr;
  void* context = nullptr;

  bool operator()() const { return function != nullptr && function(context) != 0; }
};

// As poll() on one socket, but it may give 0 before the deadline, and fails with ECANCELED if it should stop.
int await(int socket, short events, Deadline deadline, ShouldStop should_stop);

// Error numbers of our own. They are negative, so they differ from errno's.
inline constexpr int malformed_address = -1;
inline constexpr int unknown_host = -2;
inline constexpr int no_resolver = -3;

// `address` is a path, or tcp://HOST:PORT. Gives a socket that does not block, or an error number.
std::variant<Descriptor, int> dial(std::string_view address, Deadline deadline, ShouldStop should_stop);

}  // namespace idmint::client
