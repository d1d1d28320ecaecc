#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/wire/errors.hpp"

// HTTP's syntax. Only its .cpp file includes Beast, which is slow to compile.
namespace idmint::server::http {

// All that idmint reads of a request.
struct Request {
  std::string method;
  std::string target;  // the path and the query, even of an absolute URL
  std::string host;    // that URL's, or else the Host field's
  std::optional<std::string> bearer;
  std::string body;
  bool is_from_web_page = false;
  bool is_forwarded = false;  // A proxy says so.
  bool keeps_alive = false;
  bool is_version_1_0 = false;
};

// Why a request can't be read. The connection can't go on.
struct Fault {
  int status = 400;
  std::string message;
};

class RequestReader {
 public:
  static constexpr std::size_t max_header_bytes = 8192;
  static constexpr std::size_t max_body_bytes = 1024;

  struct Progress {
    std::size_t consumed = 0;
    std::optional<Request> request;
    std::optional<Fault> fault;
    bool awaits_continue = false;  // The client sends its body once it has had continue_reply.
  };

  RequestReader();
  RequestReader(RequestReader&&) = delete;
  ~RequestReader();

  // Consumes as much of one request as `input` holds.
  Progress read(std::string_view input);

  // About how much it holds of a request that is half read.
  [[nodiscard]] std::size_t memory() const { return consumed_; }

 private:
  class Parser;

  std::unique_ptr<Parser> parser_;  // null between requests
  std::size_t consumed_ = 0;
};

struct Target {
  std::string path;
  std::vector<std::pair<std::string, std::string>> query;
};

// Gives nothing if a % is not followed by two hex digits.
std::optional<Target> decode_target(std::string_view target);

struct Reply {
  int status = 200;
  std::string_view body;
  std::string_view type = "application/json";
  std::string_view more_headers;  // each with its line end
};

inline constexpr std::string_view continue_reply = "HTTP/1.1 100 Continue\r\n\r\n";

void put_reply(std::string& out, const Reply& reply, const Request& request);

// Writes a refusal as JSON. A `status` of 0 means the usual one for its code, which is 503 for any failure on
// the daemon's side. A 503 says when to retry, and a 401 how to log in.
void put_refusal(std::string& out, const Refusal& refusal, const Request& request, int status = 0,
                 std::string_view more_headers = "");

}  // namespace idmint::server::http
