#pragma once

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include "protocol/base/descriptor.hpp"

// Passes a pair of descriptors on a Unix socket. Both calls give what send() and recv() would.
namespace idmint {

// The descriptors that came with a message, if any did.
using PassedPair = std::array<Descriptor, 2>;

class PairMessage {
 public:
  using Pair = std::array<int, 2>;

  PairMessage(void* bytes, std::size_t size) : part_{bytes, size} {
    header.msg_iov = &part_;
    header.msg_iovlen = 1;
    header.msg_control = control_.data();
    header.msg_controllen = control_.size();
  }
  PairMessage(PairMessage&&) = delete;

  msghdr header{};

 private:
  iovec part_;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Pair))> control_{};
};

inline ssize_t send_with(int socket, std::string_view bytes, const PairMessage::Pair& descriptors) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): an iovec is never const, and is only read here
  PairMessage message{const_cast<char*>(bytes.data()), bytes.size()};
  cmsghdr* control = CMSG_FIRSTHDR(&message.header);
  control->cmsg_len = CMSG_LEN(sizeof descriptors);
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(control), descriptors.data(), sizeof descriptors);
  return ::sendmsg(socket, &message.header, MSG_NOSIGNAL);
}

// `passed` is left alone if none came. A process that is short of descriptors may get only the first.
inline ssize_t receive_with(int socket, std::span<char> buffer, PassedPair& passed) {
  PairMessage message{buffer.data(), buffer.size()};
  const ssize_t count = ::recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC);
  const cmsghdr* control = count > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr;
  if (control == nullptr || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
    return count;
  PairMessage::Pair numbers{-1, -1};
  std::memcpy(numbers.data(), CMSG_DATA(control), control->cmsg_len - CMSG_LEN(0));
  passed = {Descriptor{numbers[0]}, Descriptor{numbers[1]}};
  return count;
}

}  // namespace idmint
