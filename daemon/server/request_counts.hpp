#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "config/config.hpp"
#include "daemon/runtime/histogram.hpp"
#include "protocol/wire/errors.hpp"

namespace idmint::server {

// How all requests have ended, by generator. Only the config adds a name, so no client can make it grow.
class RequestCounts {
 public:
  // The daemon sends only codes that are below the clients' own.
  using ByCode = std::array<std::uint64_t, static_cast<std::size_t>(Code::no_daemon)>;

  // Counts for these generators from now on. Those that it knows already keep their counts.
  void follow(const std::vector<config::Generator>& generators);

  void add(std::string_view generator, Code code, std::uint32_t requests);
  void add_waits(runtime::Histogram::Duration waited, std::uint32_t requests) {
    waits_.add(waited, requests);
  }

  [[nodiscard]] ByCode of(std::string_view generator) const;
  [[nodiscard]] const ByCode& of_no_generator() const { return of_no_generator_; }
  [[nodiscard]] const runtime::Histogram& waits() const { return waits_; }

 private:
  std::map<std::string, ByCode, std::less<>> by_generator_;
  decltype(by_generator_)::value_type* last_ = nullptr;  // Most requests are for the same one as the last.
  ByCode of_no_generator_{};
  runtime::Histogram waits_;
};

// Follows one connection's request until it is counted. The front end does that as it writes the reply, since
// only it knows where a client's request ends: one may need the engine many times, and many may need it once.
class RequestMeter {
 public:
  explicit RequestMeter(RequestCounts& counts) : counts_(counts) {}

  // The request is for IDs, under the name that the client gave.
  void note_name(std::string_view name);
  [[nodiscard]] bool is_for_ids() const { return is_for_ids_; }

  // Only a request that has to wait costs a look at the clock.
  void begin_wait() { waits_since_ = Clock::now(); }
  void end_wait();

  void count(Code code, std::uint32_t requests = 1);

 private:
  using Clock = std::chrono::steady_clock;

  RequestCounts& counts_;
  std::string generator_;  // of the last request for IDs
  bool is_for_ids_ = false;
  Clock::time_point waits_since_;
  runtime::Histogram::Duration waited_{};
};

}  // namespace idmint::server
