#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "daemon/stores/mysql_connection.hpp"

namespace idmint::stores {

// Raises many counters, with adds that take nothing, as after a loss. It does so with a few statements for
// each chunk of them.
//
// One transaction reads the counters and their marks, to choose each pair's target. A second locks the pairs,
// reads them again for the results, and moves them up to their targets. It never lowers one, whatever other
// hosts did in between.
//
// It is for the usual case alone. After a refusal, or for an add that has no result, each add is sent
// separately.
class MysqlBulkRaise {
 public:
  using Statements = std::vector<std::string>;
  using Results = std::span<const MysqlConnection::Result>;
  using Done = std::map<const core::Add*, core::Counted>;

  struct Item {
    const core::Add* add = nullptr;
    std::uint64_t target = 0;
    bool has_row = false;
  };

  // The server and the adds must outlive it. Of several adds with one key, it does only the first.
  MysqlBulkRaise(const config::Mysql& server, bool is_mariadb, const std::vector<const core::Add*>& adds);

  [[nodiscard]] Statements reading() const;

  // Takes the results of reading(), and leaves out the adds whose counter or mark is malformed.
  [[nodiscard]] Statements writing(Results read);

  // One whose row those statements lock, if there are any.
  [[nodiscard]] const std::string& first_key() const { return items_.front().add->key; }

  // Takes the results of writing().
  [[nodiscard]] Done done(Results written) const;

 private:
  [[nodiscard]] std::string selecting_counters(std::span<const Item> chunk) const;
  [[nodiscard]] std::string selecting_marks(std::span<const Item> chunk) const;
  [[nodiscard]] Statements writing(std::span<const Item> chunk) const;

  const config::Mysql& server_;
  bool is_mariadb_;
  std::vector<Item> items_;
  std::vector<std::size_t> updates_;  // the place of each chunk's UPDATE among the statements
};

}  // namespace idmint::stores
