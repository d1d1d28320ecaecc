#pragma once

#include <string>

#include "tests/simulation/world.hpp"

namespace idmint::sim {

// A user who borrows a cursor, and writes anything at all into each page that it has ever had. Its own IDs
// are promised nothing, and everyone else's are checked as usual.
class MaliciousBorrower {
 public:
  MaliciousBorrower(World& world, Host& host, std::string name);

 private:
  void borrow();
  void overwrite();
  [[nodiscard]] std::uint64_t any_cursor(const loan::Shape& shape, const loan::Limits& limits,
                                         std::uint64_t cursor) const;

  World& world_;
  Host& host_;
  std::string name_;
  World::Client client_;
  std::vector<std::shared_ptr<LentPages>> had_;
};

}  // namespace idmint::sim
