#include "daemon/stores/addresses.hpp"

#include <netdb.h>

#include <array>
#include <vector>

#include "daemon/stores/store.hpp"

namespace idmint::stores {
namespace {

std::vector<std::string> addresses_of(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &wanted, &found); error != 0)
    throw StoreError::no_answer(fmt::format("cannot find the host {}: {}", quote(host), gai_strerror(error)));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner{found, freeaddrinfo};

  std::vector<std::string> addresses;
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(one->ai_addr, one->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0)
      addresses.emplace_back(text.data());
  }
  return addresses;
}

}  // namespace

void connect_to_any_address(const config::SingleServer& server,
                            const std::function<void(const std::string& address)>& connect) {
  if (!server.socket.empty()) return connect({});
  const std::vector<std::string> addresses = addresses_of(server.host);
  std::vector<std::string> faults;
  for (const std::string& address : addresses) {
    try {
      return connect(address);
    } catch (const StoreError& fault) {
      if (addresses.size() == 1 || fault.retry != core::Retry::soon) throw;
      faults.push_back(fmt::format("{}: {}", address, fault.what()));
    }
  }
  throw StoreError::no_answer(join(faults, "; "));
}

}  // namespace idmint::stores
