#include "client-lib/src/connection.hpp"

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "protocol/base/printable.hpp"
#include "protocol/wire/address.hpp"
#include "protocol/wire/frame.hpp"
#include "protocol/wire/password.hpp"

namespace idmint::client {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t max_reply_bytes = 64U << 20U;
constexpr Millis longest_retry_pause = 20ms;
constexpr Millis longest_tcp_retry_pause = 100ms;  // Each try may ask a name server.

// A starting daemon sets its socket's group a moment after it makes the socket.
constexpr Millis permission_grace = 50ms;

// An error number of our own, like those of dial.hpp.
constexpr int development_daemon = -4;

// The daemon is not there, is too busy to accept, or went away in the middle of a request.
bool may_come_back(int error) {
  return error == ENOENT || error == ECONNREFUSED || error == EAGAIN || error == ECONNRESET ||
         error == EPIPE || error == EINTR || error == EHOSTUNREACH || error == ENETUNREACH ||
         error == ECONNABORTED || error == unknown_host || error == development_daemon;
}

bool asks_for_ids(std::string_view frame) {
  const Op op{read_header(frame).value_or(Header{}).code};
  return op == Op::next || op == Op::next_text;
}

Refusal explain_tcp(const std::string& address, int error) {
  // The address is not shown, since it may have a password in it.
  if (error == malformed_address) {
    return {Code::invalid,
            "the daemon's address must be a path, or like tcp://HOST:PORT; a password goes in the file that "
            "IDMINT_PASSWORD_FILE names"};
  }
  const std::string where = printable(address);
  if (error == no_resolver) {
    return {Code::invalid, "this static program has no resolver for " + where +
                               "; give an IP address, or link it with -Wl,-u,getaddrinfo"};
  }
  if (error == ETIMEDOUT) {
    return {Code::timeout,
            "idmintd at " + where + " did not answer in time; check the network, and see the daemon's log"};
  }
  const std::string cause = error == unknown_host ? "its host name can't be resolved" : error_text(error);
  if (may_come_back(error)) {
    return {Code::no_daemon,
            "no daemon answers at " + where + " (" + cause +
                "); check the address, and that idmintd runs there with `listen.tcp` or --dev"};
  }
  return {Code::system,
          "cannot connect to " + where + ": " + cause + "; check this process's limits and its firewall"};
}

// The group is given by number, since a container doesn't know the host's names. A process can't tell for
// sure what runs it, so every way is named.
std::string how_to_join_group(const std::string& socket) {
  constexpr gid_t unmapped = 65'534;  // as a user namespace shows a group that it doesn't have
  struct stat status{};
  const std::string gid = ::stat(socket.c_str(), &status) == 0 && status.st_gid != unmapped
                              ? std::to_string(status.st_gid)
                              : "GID";
  return "give this process the socket's group, and start it again: in a pod, `supplementalGroups: [" + gid +
         "]`; in a container, `--group-add " + gid +
         "`; in a systemd service, DynamicUser or not, "
         "`SupplementaryGroups=" +
         gid + "`; for a user, `usermod -aG idmint USER` and a new login";
}

}  // namespace

std::string socket_path(const char* given) {
  if (given != nullptr) return given;
  const char* from_environment = ::secure_getenv("IDMINT_SOCKET");
  return std::string{from_environment != nullptr && *from_environment != '\0' ? from_environment
                                                                              : default_socket};
}

Connection::Connection(std::string path, const char* password_file, ShouldStop should_stop)
    : path_(std::move(path)), should_stop_(should_stop) {
  const char* file = password_file != nullptr ? password_file : ::secure_getenv("IDMINT_PASSWORD_FILE");
  if (file != nullptr && is_tcp()) password_file_ = file;
}

bool Connection::is_tcp() const { return path_.starts_with(tcp_scheme); }

std::variant<std::string, Refusal> Connection::exchange(const Request& request, Deadline deadline,
                                                        IfAbsent if_absent, PassedPair* passed) {
  const Millis longest_pause = is_tcp() ? longest_tcp_retry_pause : longest_retry_pause;
  Millis denied_for{0};
  int error = 0;
  for (Millis pause{0};; pause = std::clamp(pause * 2, Millis{1}, longest_pause)) {
    if (should_stop_()) return explain(ECANCELED);
    Result result = try_once(request, deadline, passed);
    if (auto* body = std::get_if<std::string>(&result)) return std::move(*body);
    if (auto* refusal = std::get_if<Refusal>(&result)) return std::move(*refusal);
    close_if_still_ours();  // or a late reply would be taken for the next one
    // The last try has little time, and its running out must not hide the cause.
    if (error != development_daemon || std::get<int>(result) != ETIMEDOUT) error = std::get<int>(result);

    denied_for = error == EACCES ? denied_for + pause : 0ms;
    const bool worth_retrying = error == EACCES ? denied_for < permission_grace : may_come_back(error);
    if (!worth_retrying || if_absent == IfAbsent::give_up) return explain(error);
    std::this_thread::sleep_for(std::min(pause, until(deadline)));
    // A try with no time left would time out on a network, and hide the real cause.
    if (Clock::now() >= deadline) return explain(error);
  }
}

Connection::Result Connection::try_once(const Request& request, Deadline deadline, PassedPair* passed) {
  if (!is_ours(socket_)) {
    socket_ = -1;
    if (const int error = connect(deadline); error != 0) return error;
    if (Result result = log_in(deadline); !std::holds_alternative<std::string>(result)) {
      close_if_still_ours();
      return result;
    }
  }
  // The daemon gives up a little sooner, so that its reason arrives in time.
  const Millis left = until(deadline);
  std::string frame;
  request(frame, std::max(left - std::min(left / 5, Millis{100}), Millis{1}));
  return round_trip(frame, deadline, passed);
}

int Connection::connect(Deadline deadline) {
  auto dialled = dial(path_, deadline, should_stop_);
  if (const int* error = std::get_if<int>(&dialled)) return *error;
  auto& socket = std::get<Descriptor>(dialled);
  struct stat status{};
  if (::fstat(socket.get(), &status) != 0) return errno;
  inode_ = status.st_ino;
  device_ = status.st_dev;
  socket_ = socket.release();
  return 0;
}

Connection::Result Connection::log_in(Deadline deadline) {
  if (password_file_.empty()) return "";
  auto password = read_password_file(password_file_);
  if (auto* refusal = std::get_if<Refusal>(&password)) return std::move(*refusal);
  std::string frame;
  put_request(frame, Op::log_in, std::get<std::string>(password));
  Result result = round_trip(frame, deadline);
  // A daemon with no password says so. Going on lets a fleet give its clients the password first.
  const auto* refusal = std::get_if<Refusal>(&result);
  return refusal != nullptr && refusal->code == Code::unsupported ? Result{""} : result;
}

Connection::Result Connection::round_trip(const std::string& frame, Deadline deadline, PassedPair* passed) {
  // A daemon that turns a connection away says why and hangs up, so a failed send still has a reply.
  if (::send(socket_, frame.data(), frame.size(), MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET)
    return errno;

  std::string bytes;
  std::optional<Header> header;
  while (!header || bytes.size() < header_bytes + header->body_bytes) {
    if (const int error = receive(bytes, deadline, passed); error != 0) return error;
    header = read_header(bytes);
    if (header ? header->body_bytes > max_reply_bytes : static_cast<std::uint8_t>(bytes[0]) != frame_magic)
      return bad_reply();
  }
  if (bytes.size() > header_bytes + header->body_bytes) return bad_reply();

  bytes.erase(0, header_bytes);
  const auto code = static_cast<Code>(header->code);
  if ((header->flags & flag_development) == 0) {
    has_had_real_ids_ = has_had_real_ids_ || (code == Code::ok && asks_for_ids(frame));
  } else if (has_had_real_ids_) {
    if (passed != nullptr) *passed = {};
    return development_daemon;
  }
  if (code == Code::ok) return bytes;
  if (code == Code::busy || code == Code::unauthorized) close_if_still_ours();
  // A program puts a refusal in one line of its log. An admin's may hold SQL to run.
  return Refusal{code, asks_for_ids(frame) ? printable(bytes) : printable_lines(bytes)};
}

int Connection::receive(std::string& bytes, Deadline deadline, PassedPair* passed) {
  std::array<char, 2048> buffer;
  ssize_t count = 0;
  const auto received = [&] {
    count = passed != nullptr ? receive_with(socket_, buffer, *passed)
                              : ::recv(socket_, buffer.data(), buffer.size(), 0);
    return count >= 0 || (errno != EAGAIN && errno != EINTR);
  };
  for (bool done = spinner_.spin(received); !done;) {
    const int ready = await(socket_, POLLIN, deadline, should_stop_);
    if (ready < 0 && errno != EINTR) return errno;
    if (!is_ours(socket_)) return ECONNRESET;  // Another thread closed it during the wait.
    done = ready > 0 && received();
    if (!done && Clock::now() >= deadline) return ETIMEDOUT;
  }
  if (count <= 0) return count == 0 ? ECONNRESET : errno;
  bytes.append(buffer.data(), static_cast<std::size_t>(count));
  return 0;
}

// A program may close descriptors that it does not know, as one does that makes itself a daemon, and the
// number then goes to the next file that it opens.
bool Connection::is_ours(int socket) const {
  struct stat status{};
  return socket >= 0 && ::fstat(socket, &status) == 0 && status.st_ino == inode_ && status.st_dev == device_;
}

// Never shutdown(): that would end the connection for the other side of a fork too.
void Connection::close_if_still_ours() {
  if (const int socket = socket_.exchange(-1); is_ours(socket)) ::close(socket);
}

Refusal Connection::bad_reply() {
  close_if_still_ours();
  return {Code::bad_reply,
          "the reply from " + printable(path_) + " is not idmint's; check that this is idmintd's socket"};
}

Refusal Connection::explain(int error) const {
  if (error == ECANCELED) return {Code::interrupted, "should_stop ended the wait for the daemon"};
  if (error == development_daemon) {
    return {Code::no_daemon, "the daemon at " + printable(path_) +
                                 " now runs with --dev, and its IDs could repeat the real ones that this "
                                 "handle has had; stop it, and start the real daemon"};
  }
  if (is_tcp()) return explain_tcp(path_, error);
  if (path_.find("://") != std::string::npos && (error == ENOENT || error == malformed_address))
    return explain_tcp(path_, malformed_address);
  const std::string path = printable(path_);
  if (error == malformed_address || error == ENAMETOOLONG) {
    return {Code::invalid, "a socket's path has 1 to " + std::to_string(SocketAddress::max_path_bytes) +
                               " bytes, unlike " + quote(path_) + "; give one that fits"};
  }
  if (error == EACCES || error == EPERM)
    return {Code::no_permission, "permission denied on the socket " + path + "; " + how_to_join_group(path_)};
  if (error == ETIMEDOUT || error == EAGAIN) {
    return {Code::timeout, "idmintd at " + path +
                               " did not answer in time; see `systemctl status idmint` and the daemon's log"};
  }
  if (may_come_back(error) || error == ENOTDIR) {
    return {Code::no_daemon,
            "no daemon is running at " + path + " (" + error_text(error) +
                "); start it with `systemctl start idmint`, or point IDMINT_SOCKET at its socket"};
  }
  return {Code::system,
          "cannot use the socket " + path + ": " + error_text(error) + "; check this process's limits"};
}

}  // namespace idmint::client
