#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <variant>

#include "client-lib/src/dial.hpp"
#include "protocol/base/passing.hpp"
#include "protocol/base/spinner.hpp"
#include "protocol/base/time.hpp"
#include "protocol/wire/errors.hpp"

namespace idmint::client {

// `given`, or else IDMINT_SOCKET, or else the default.
std::string socket_path(const char* given);

// The client's end of the socket, for the library and the CLI's admin commands. It connects when it is
// needed, and over TCP it then logs in if it has a password file. One thread uses it at a time.
//
// Once it has carried a real daemon's IDs, it treats a development daemon at the same address as no daemon.
class Connection {
 public:
  enum class IfAbsent : std::uint8_t { keep_trying, give_up };

  // Appends a request frame. `left` is how long the daemon may take over it.
  using Request = std::function<void(std::string& out, Millis left)>;

  // With no password file, it is the one in IDMINT_PASSWORD_FILE.
  explicit Connection(std::string path, const char* password_file = nullptr, ShouldStop should_stop = {});
  Connection(Connection&&) = delete;
  ~Connection() { close_if_still_ours(); }

  // Gives the reply's body. A daemon that goes away is sent the request again when it is back.
  std::variant<std::string, Refusal> exchange(const Request& request, Deadline deadline, IfAbsent if_absent,
                                              PassedPair* passed = nullptr);

  [[nodiscard]] bool is_tcp() const;
  [[nodiscard]] bool has_had_real_ids() const { return has_had_real_ids_; }

  // Safe when the program has closed the descriptor and given its number to another file.
  void close_if_still_ours();

  [[nodiscard]] Refusal bad_reply();

 private:
  // A reply's body, a refusal, or an error number from the socket.
  using Result = std::variant<std::string, Refusal, int>;

  Result try_once(const Request& request, Deadline deadline, PassedPair* passed);
  int connect(Deadline deadline);
  Result log_in(Deadline deadline);
  [[nodiscard]] bool is_ours(int socket) const;
  Result round_trip(const std::string& frame, Deadline deadline, PassedPair* passed = nullptr);
  int receive(std::string& bytes, Deadline deadline, PassedPair* passed);
  [[nodiscard]] Refusal explain(int error) const;

  const std::string path_;
  const ShouldStop should_stop_;
  std::string password_file_;  // It is read at each login, so the password can change.
  bool has_had_real_ids_ = false;
  Spinner spinner_{Spinner::for_reply};
  // These are plain atomics, since a fork can copy them in the middle of any change.
  std::atomic<int> socket_ = -1;
  std::atomic<ino_t> inode_ = 0;
  std::atomic<dev_t> device_ = 0;
};

}  // namespace idmint::client
