#pragma once

#include <hiredis/hiredis.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/stores/store.hpp"

namespace idmint::stores {

using RedisReply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

std::string text_of(const redisReply& reply);
std::string_view info_field(std::string_view info, std::string_view name);
void throw_if_error(const redisReply& reply);

// The word that names an error.
std::string_view code_of(std::string_view error);

// A connection to Redis, which is opened when it is needed. A fault of the whole server is thrown, and closes
// it.
class RedisConnection {
 public:
  using Command = std::vector<std::string>;

  // Both must outlive it.
  RedisConnection(Store& store, const config::Redis& server) : store_(store), server_(server) {}

  // The command is only buffered, until a reply is asked for.
  void send(const Command& command);
  RedisReply receive();

  // The reply to INFO, or nothing if the user may not read it. A replica's old values would look like a loss,
  // so one is refused.
  std::optional<std::string> receive_info();

  // For an error inside a script's reply.
  void fail_if_server_fault(const redisReply& reply);

 private:
  void connect(const std::string& address);
  void log_in();
  void buffer(const Command& command);
  RedisReply call(const Command& command);
  [[nodiscard]] StoreError connection_fault() const;
  [[noreturn]] void fail(const StoreError& error);

  Store& store_;
  const config::Redis& server_;
  std::unique_ptr<redisContext, decltype(&redisFree)> context_{nullptr, redisFree};
};

}  // namespace idmint::stores
