#pragma once

#include <mysql.h>

namespace idmint::stores {

// While an object of this class exists, libmariadb takes a TCP address for connected only once a server has
// greeted us on it, and otherwise goes on to the host's next address. By itself it would stay with an address
// that accepts the connection and then says nothing.
//
// If TLS is required, the greeting must also offer it. Unless libmariadb is told to check the server's name,
// it would log in without TLS to anyone who claims to have none.
class GreetingCheck {
 public:
  GreetingCheck(MYSQL& mysql, bool requires_tls);
  GreetingCheck(GreetingCheck&&) = delete;
  ~GreetingCheck();

  [[nodiscard]] bool found_no_tls() const { return found_no_tls_; }

 private:
  static int wait(my_socket socket, my_bool is_read, int timeout_ms);
  int await_greeting(int socket, int timeout_ms);

  bool requires_tls_;
  bool was_greeted_ = false;
  bool found_no_tls_ = false;
};

}  // namespace idmint::stores
