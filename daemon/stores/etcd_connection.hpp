#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "daemon/stores/store.hpp"

namespace idmint::stores {

// Calls to the JSON gateway of an etcd cluster. It logs in when it has to, and moves on to the next member
// after a fault.
class EtcdConnection {
 public:
  // Both must outlive it.
  EtcdConnection(Store& store, const config::Etcd& server) : store_(store), server_(server) {}

  // Throws a refusal if etcd turned down this request in particular, for its keys or its size. Nothing of it
  // was applied then.
  nlohmann::json call(std::string_view method, const std::string& request);

  // The calls from here to the next such start share one connection, or else they fail.
  void start_exchange() { is_in_exchange_ = false; }

  // This rises with each new connection.
  [[nodiscard]] std::uint64_t connections_made() const { return connections_made_; }

 private:
  struct Response {
    long status = 0;
    std::string body;

    [[nodiscard]] bool says(std::string_view words) const { return body.find(words) != std::string::npos; }
    [[nodiscard]] std::string text() const;
  };

  void log_in();
  Response post(std::string_view method, const std::string& request);
  void open();
  [[noreturn]] void fail_with(const Response& response);
  [[noreturn]] void fail(const std::string& reason, core::Retry retry);

  Store& store_;
  const config::Etcd& server_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{nullptr, curl_easy_cleanup};
  std::size_t endpoint_ = 0;
  std::uint64_t connections_made_ = 0;
  bool is_in_exchange_ = false;
  std::optional<std::string> token_;  // It is empty while the cluster's authentication is off.
};

}  // namespace idmint::stores
