// Stores each line of its input as an order in SQLite, with an item for each word, and prints the order's ID.
// The keys are known before the inserts, so an item can name its order with no last_insert_rowid().
//
//   c++ -std=c++17 insert_orders.cpp -lidmint -lsqlite3 -o insert_orders
//   echo tea milk | ./insert_orders shop.db
#include <sqlite3.h>

#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>

#include <idmint/idmint.hpp>

namespace {

class Database {
 public:
  explicit Database(const char* path) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(path, &opened);
    db_.reset(opened);
    check(status);
    sqlite3_busy_timeout(opened, 30'000);
  }

  template <typename... Values>
  void run(const char* sql, const Values&... values) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(db_.get(), sql, -1, &prepared, nullptr));
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement{prepared, sqlite3_finalize};
    [[maybe_unused]] int place = 0;
    (check(bind(prepared, ++place, values)), ...);
    check(sqlite3_step(prepared));
  }

 private:
  // Every ID is below 2^63, so it fits a signed column.
  static int bind(sqlite3_stmt* statement, int place, std::uint64_t id) {
    return sqlite3_bind_int64(statement, place, static_cast<sqlite3_int64>(id));
  }

  static int bind(sqlite3_stmt* statement, int place, const std::string& text) {
    return sqlite3_bind_text(statement, place, text.c_str(), -1, SQLITE_STATIC);
  }

  void check(int status) const {
    if (status != SQLITE_OK && status != SQLITE_DONE) throw std::runtime_error(sqlite3_errmsg(db_.get()));
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> db_{nullptr, sqlite3_close};
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("name one database file, and give the orders on standard input");
  idmint::Generator ids{"snowflake"};
  Database db{argv[1]};
  db.run("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY)");
  db.run(
      "CREATE TABLE IF NOT EXISTS items (id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES orders, name)");

  for (std::string line; std::getline(std::cin, line);) {
    const std::uint64_t order = ids.next();
    db.run("BEGIN IMMEDIATE");
    db.run("INSERT INTO orders VALUES (?)", order);
    std::istringstream words{line};
    for (std::string item; words >> item;)
      db.run("INSERT INTO items VALUES (?, ?, ?)", ids.next(), order, item);
    db.run("COMMIT");
    std::cout << order << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << "insert_orders: " << error.what() << '\n';
  return 1;
}
