#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace idmint::server {

// A client's socket, as the dispatcher sees it. No call blocks or calls back before it returns. To await what
// is awaited already does nothing, and nothing is reported after close().
class Link {
 public:
  virtual ~Link() = default;

  // Gives how many bytes the socket took, or nothing if the client is gone.
  virtual std::optional<std::size_t> send(std::string_view bytes) = 0;

  // Sends a loan's descriptors too. It gives 0 after any failure, and the bytes can then be sent alone.
  virtual std::size_t send_with(std::string_view bytes, const std::array<int, 2>& descriptors) = 0;

  // Gives some of the bytes that have come, if any have. They last until the next call.
  virtual std::string_view receive() = 0;

  virtual void await_input() = 0;     // Dispatcher::on_input() follows.
  virtual void await_writable() = 0;  // Dispatcher::on_ready() follows.
  virtual void await_pause() = 0;     // So it does here, once the others have had a turn.
  virtual void await_hang_up() = 0;   // Dispatcher::close() follows, as it does any error.

  virtual void finish_writing() = 0;  // The client sees the end, and may still write.
  virtual void close() = 0;
};

}  // namespace idmint::server
