// The other ways to get an ID. Each case's first argument is a count.
#include <hiredis/hiredis.h>
#include <libpq-fe.h>
#include <mysql.h>
#include <sys/syscall.h>
#include <uuid/uuid.h>

#include <array>
#include <atomic>
#include <cstring>
#include <memory>

#include <boost/uuid/random_generator.hpp>

#include "protocol/base/descriptor.hpp"
#include "tests/bench/measure.hpp"
#include "tests/bench/mutex_snowflake.hpp"

namespace idmint::bench {
namespace {

std::string uuidd_socket;

std::size_t count_in(const Arguments& arguments) { return std::stoul(arguments.at(0)); }

// COUNT THREADS
Figures mutex_snowflake(const Arguments& arguments) {
  MutexSnowflake snowflake;
  return time_each(count_in(arguments), std::stoul(arguments.at(1)),
                   [&](std::size_t) { return snowflake.next(); });
}

// COUNT PER_SECOND
Figures paced_mutex_snowflake(const Arguments& arguments) {
  MutexSnowflake snowflake;
  return time_paced(count_in(arguments), std::stol(arguments.at(1)), [&] { return snowflake.next(); });
}

Figures compare_and_swap(const Arguments& arguments) {
  std::atomic<std::uint64_t> counter = 0;
  return time_each(count_in(arguments), 1, [&](std::size_t) {
    std::uint64_t value = counter.load(std::memory_order_relaxed);
    while (!counter.compare_exchange_weak(value, value + 1)) {
    }
    return value;
  });
}

// COUNT SOCKET
Figures libuuid_time(const Arguments& arguments) {
  uuidd_socket = arguments.at(1);
  return time_each(count_in(arguments), 1, [](std::size_t) {
    std::array<unsigned char, 16> uuid{};
    if (uuid_generate_time_safe(uuid.data()) != 0)
      throw std::runtime_error("libuuid did not get a safe UUID");
    return uuid;
  });
}

Figures libuuid_random(const Arguments& arguments) {
  return time_each(count_in(arguments), 1, [](std::size_t) {
    std::array<unsigned char, 16> uuid{};
    uuid_generate_random(uuid.data());
    return uuid;
  });
}

Figures boost_random(const Arguments& arguments) {
  boost::uuids::random_generator generator;
  return time_each(count_in(arguments), 1, [&](std::size_t) { return generator(); });
}

// COUNT SOCKET
Figures redis_incr(const Arguments& arguments) {
  const std::unique_ptr<redisContext, decltype(&redisFree)> redis{redisConnectUnix(arguments.at(1).c_str()),
                                                                  redisFree};
  return time_each(count_in(arguments), 1, [&](std::size_t) {
    auto* reply = static_cast<redisReply*>(redisCommand(redis.get(), "INCR counter"));
    if (reply == nullptr) throw std::runtime_error(redis->errstr);
    const long long id = reply->integer;
    freeReplyObject(reply);
    return id;
  });
}

// COUNT SOCKET
Figures mariadb_insert(const Arguments& arguments) {
  const std::unique_ptr<MYSQL, decltype(&mysql_close)> mysql{mysql_init(nullptr), mysql_close};
  mysql_real_connect(mysql.get(), nullptr, "root", "", nullptr, 0, arguments.at(1).c_str(), 0);
  const auto query = [&](const char* sql) {
    if (mysql_query(mysql.get(), sql) != 0) throw std::runtime_error(mysql_error(mysql.get()));
    return mysql_insert_id(mysql.get());
  };
  query("CREATE DATABASE IF NOT EXISTS bench");
  query("CREATE TABLE IF NOT EXISTS bench.ids (id BIGINT AUTO_INCREMENT PRIMARY KEY)");
  return time_each(count_in(arguments), 1,
                   [&](std::size_t) { return query("INSERT INTO bench.ids VALUES ()"); });
}

// COUNT CONNECTION
Figures postgres_nextval(const Arguments& arguments) {
  const std::unique_ptr<PGconn, decltype(&PQfinish)> postgres{PQconnectdb(arguments.at(1).c_str()), PQfinish};
  PQclear(PQexec(postgres.get(), "SET client_min_messages = error; CREATE SEQUENCE IF NOT EXISTS ids"));
  PQclear(PQprepare(postgres.get(), "next", "SELECT nextval('ids')", 0, nullptr));
  return time_each(count_in(arguments), 1, [&](std::size_t) {
    const std::unique_ptr<PGresult, decltype(&PQclear)> result{
        PQexecPrepared(postgres.get(), "next", 0, nullptr, nullptr, nullptr, 0), PQclear};
    if (PQresultStatus(result.get()) != PGRES_TUPLES_OK)
      throw std::runtime_error(PQerrorMessage(postgres.get()));
    return std::stoull(PQgetvalue(result.get(), 0, 0));
  });
}

}  // namespace

Cases peer_cases() {
  return {{"mutex-snowflake", mutex_snowflake},
          {"paced-mutex-snowflake", paced_mutex_snowflake},
          {"compare-and-swap", compare_and_swap},
          {"libuuid-time", libuuid_time},
          {"libuuid-random", libuuid_random},
          {"boost-random", boost_random},
          {"redis-incr", redis_incr},
          {"mariadb-insert", mariadb_insert},
          {"postgres-nextval", postgres_nextval}};
}

}  // namespace idmint::bench

// libuuid has uuidd's path built in. Standing in for connect(2) sends it to the benchmark's own uuidd.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" int connect(int socket, const sockaddr* address, socklen_t length) {
  sockaddr_un own{.sun_family = AF_UNIX};
  if (idmint::bench::uuidd_socket.copy(own.sun_path, sizeof own.sun_path - 1) > 0) {
    return static_cast<int>(::syscall(SYS_connect, socket, &own, sizeof own));
  }
  return static_cast<int>(::syscall(SYS_connect, socket, address, length));
}
