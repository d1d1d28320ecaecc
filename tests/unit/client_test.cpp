#include <map>
#include <mutex>
#include <sstream>
#include <thread>
#include <unordered_set>

#include <idmint/idmint.hpp>

#include "client-lib/src/key_buffers.hpp"
#include "client-lib/src/key_places.hpp"
#include "client-lib/src/ticket_lock.hpp"
#include "protocol/base/fork_wiped.hpp"
#include "protocol/base/spinner.hpp"
#include "tests/unit/catch.hpp"

namespace idmint::client {
namespace {

static_assert(IDMINT_ERR_INVALID == static_cast<int>(Code::invalid) &&
              IDMINT_ERR_UNSUPPORTED == static_cast<int>(Code::unsupported) &&
              IDMINT_ERR_UNKNOWN_NAME == static_cast<int>(Code::unknown_name) &&
              IDMINT_ERR_NO_NODE == static_cast<int>(Code::no_node) &&
              IDMINT_ERR_EXHAUSTED == static_cast<int>(Code::exhausted) &&
              IDMINT_ERR_CLOCK_ROLLBACK == static_cast<int>(Code::clock_rollback) &&
              IDMINT_ERR_UNAVAILABLE == static_cast<int>(Code::unavailable) &&
              IDMINT_ERR_TIMEOUT == static_cast<int>(Code::timeout) &&
              IDMINT_ERR_NOT_ADMIN == static_cast<int>(Code::not_admin) &&
              IDMINT_ERR_TOO_MANY_KEYS == static_cast<int>(Code::too_many_keys) &&
              IDMINT_ERR_BUSY == static_cast<int>(Code::busy) &&
              IDMINT_ERR_NO_DAEMON == static_cast<int>(Code::no_daemon) &&
              IDMINT_ERR_NO_PERMISSION == static_cast<int>(Code::no_permission) &&
              IDMINT_ERR_WRONG_KIND == static_cast<int>(Code::wrong_kind) &&
              IDMINT_ERR_BAD_REPLY == static_cast<int>(Code::bad_reply) &&
              IDMINT_ERR_SYSTEM == static_cast<int>(Code::system) &&
              IDMINT_ERR_WOULD_BLOCK == static_cast<int>(Code::would_block) &&
              IDMINT_ERR_INTERRUPTED == static_cast<int>(Code::interrupted));

const IdStyle one_style;
const IdStyle another_style;

// A caller at a steady pace, with a daemon that answers at once.
struct Caller {
  void call(int times, Instant pace) {
    for (; times > 0; --times, now += pace) {
      const Instant coarse = now - now % 4ms;
      if (buffer.take(&one_style, 1, coarse).count == 1) continue;
      const std::uint32_t dropped = buffer.close();
      last_batch.used -= dropped;
      const std::uint32_t count = last_batch.next_size(now);
      last_batch = {count, now, window};
      buffer.publish({2, 1, count - 1}, &one_style, coarse + window);
      wasted += dropped;
      ++refills;
    }
  }

  Millis window = 10ms;
  RunBuffer buffer;
  LastBatch last_batch;
  Instant now = 1s;
  std::uint64_t wasted = 0;
  std::uint64_t refills = 0;
};

TEST_CASE("a buffered run is given out in order, for its own style, until its window ends") {
  RunBuffer buffer;
  CHECK(buffer.take(&one_style, 1, 0s).count == 0);
  buffer.publish({100, 10, 5}, &one_style, 10ms);
  CHECK(buffer.take(&another_style, 1, 0ms).count == 0);
  CHECK(buffer.take(&one_style, 1, 0ms).first == 100);
  CHECK(buffer.take(&one_style, 2, 9ms).at(1) == 120);
  CHECK(buffer.take(&one_style, 1, 10ms).count == 0);
  CHECK(buffer.close() == 2);
}

TEST_CASE("threads that race with refills never get a value twice") {
  RunBuffer buffer;
  std::atomic<bool> done = false;
  std::atomic<std::size_t> taken = 0;
  std::array<std::vector<std::uint64_t>, 3> lists;
  std::vector<std::jthread> threads;
  threads.reserve(lists.size());
  for (auto& list : lists) {
    threads.emplace_back([&] {
      while (!done) {
        const Run run = buffer.take(&one_style, 1, 0s);
        if (run.count == 0) continue;
        list.push_back(run.first);
        ++taken;
      }
    });
  }
  // With no core to spare the threads seldom run side by side, and 200,000 values would take a minute.
  const auto enough_at = std::chrono::steady_clock::now() + 2s;
  const auto goal = [&] { return std::chrono::steady_clock::now() < enough_at ? 200'000U : 100U; };
  for (std::uint64_t first = 0; first % 1024 != 0 || taken < goal(); first += 2) {
    buffer.close();
    buffer.publish({first, 1, 2}, &one_style, 1s);
  }
  done = true;
  threads.clear();

  std::unordered_set<std::uint64_t> all;
  for (const auto& list : lists) {
    CHECK(std::ranges::is_sorted(list));
    all.insert(list.begin(), list.end());
  }
  CHECK(all.size() == taken);
}

TEST_CASE("a slow caller wastes nothing, and a steady one next to nothing") {
  const Instant pace = GENERATE(as<Instant>{}, 1s, 100ms, 11ms, 7ms, 3ms, 1ms, 10us, 100ns);
  Caller caller;
  caller.call(100'000, pace);
  CHECK(caller.wasted <= (pace > 4ms ? 0 : 1000));
  if (pace <= 10us) CHECK(caller.refills < 300);
}

TEST_CASE("the batch starts at one, and falls back to it after a burst") {
  Caller caller;
  caller.call(1, 1s);
  CHECK(caller.buffer.close() == 0);
  caller.call(100'000, 10ns);
  caller.call(3, 1h);
  caller.wasted = 0;
  caller.call(100, 1s);
  CHECK(caller.wasted == 0);
}

TEST_CASE("with no window every ID is a round trip") {
  Caller caller{.window = 0ms};
  caller.call(100, 10ns);
  CHECK(caller.refills == 100);
  CHECK(caller.wasted == 0);
}

TEST_CASE("a key's buffer serves no other key, whatever bytes the two share") {
  const ForkWiped<KeyBuffers::Slot> slot;
  const std::string longest(max_name_bytes - 1, '\'');
  for (std::size_t length = 0; length <= longest.size(); ++length) {
    const std::string key = longest.substr(0, length);
    REQUIRE(slot->claim(PackedKey{key}, 0s));
    slot->buffer.close();
    slot->buffer.publish({7, 1, 1}, &one_style, 1s);
    std::vector<std::string> others{key + '\0', key + '\'', '\0' + key};
    for (std::size_t at = 0; at < length; ++at) {
      others.push_back(key.substr(0, at));
      others.emplace_back(key).at(at) = 'x';
    }
    const auto is_served = [&](const std::string& other) {
      return PackedKey::can_hold(other) &&
             (slot->take(PackedKey{other}, &one_style, 1, 0s).count > 0 || slot->claim(PackedKey{other}, 0s));
    };
    REQUIRE(std::ranges::none_of(others, is_served));
    REQUIRE(slot->take(PackedKey{key}, &one_style, 1, 0s).first == 7);
  }
}

TEST_CASE("a full table finds each key at its place, and lets the oldest go") {
  const ForkWiped<KeyPlaces> places;
  const auto key_of = [](std::uint64_t number) {
    return std::string(number % 50, 'k') + std::to_string(number);
  };
  constexpr std::uint64_t all = 4 * loan::most_places;
  for (std::uint64_t number = 0; number < all; ++number)
    places->remember(PackedKey{key_of(number)},
                     {static_cast<std::uint16_t>(number % loan::most_places), number + 1}, &one_style,
                     {number, 1, 1});
  std::size_t found_count = 0;
  for (std::uint64_t number = 0; number < all; ++number) {
    const auto found = places->find(PackedKey{key_of(number)});
    if (found && (number < all - loan::most_places || found->place().tenancy != number + 1 ||
                  found->highest() != number))
      FAIL(number);
    found_count += found ? 1U : 0U;
  }
  CHECK(found_count > loan::most_places - 16);
}

TEST_CASE("a thread that found a key's entry can do nothing with it once the place or the key is another") {
  const ForkWiped<KeyPlaces> places;
  places->remember(PackedKey{"a"}, {0, 11}, &one_style, {5, 1, 1});
  const KeyPlaces::Found stale = places->find(PackedKey{"a"}).value();
  stale.raise_highest(7);
  stale.raise_highest(6);
  CHECK((stale.still_holds() && stale.highest() == 7));
  stale.forget_place();
  CHECK(!stale.still_holds());
  const KeyPlaces::Found without_place = places->find(PackedKey{"a"}).value();
  CHECK((!without_place.has_place() && without_place.highest() == 7));

  for (std::uint64_t other = 1; other <= loan::most_places; ++other)
    places->remember(PackedKey{std::to_string(other)}, {0, 100 * other}, &another_style, {7, 1, 1});
  stale.raise_highest(1000);
  CHECK(!places->find(PackedKey{"a"}));
  CHECK(places->find(PackedKey{std::to_string(loan::most_places)}).value().highest() == 7);
}

TEST_CASE("polling that never pays is soon all but given up, and comes back when it does") {
  Spinner spinner{Spinner::for_reply};
  const auto waits_with_polling = [&](bool pays) {
    int count = 0;
    for (int wait = 0; wait < 10'000; ++wait) {
      bool polled = false;
      spinner.spin([&] { return (polled = true) && pays; });
      count += polled ? 1 : 0;
    }
    return count;
  };
  CHECK(waits_with_polling(false) < 20);
  CHECK(waits_with_polling(true) >= 9000);
}

TEST_CASE("the ticket lock excludes") {
  TicketLock lock;
  std::uint64_t counted = 0;
  {
    std::array<std::jthread, 40> threads;
    for (auto& thread : threads) {
      thread = std::jthread{[&] {
        for (int i = 0; i < 50; ++i) {
          const std::lock_guard guard{lock};
          const std::uint64_t before = counted;
          std::this_thread::yield();
          counted = before + 1;
        }
      }};
    }
  }
  CHECK(counted == 2000);
  CHECK((lock.try_lock() && !lock.try_lock()));
  lock.unlock();
  CHECK(lock.try_lock());
}

TEST_CASE("should_stop is asked again and again during a wait, until it ends it") {
  int times_asked = 0;
  idmint_options options = IDMINT_OPTIONS_INIT;
  options.socket = "/nonexistent/idmint.sock";
  options.timeout_ms = 60'000;
  options.should_stop = [](void* times) { return ++*static_cast<int*>(times) == 3 ? 1 : 0; };
  options.context = &times_asked;
  idmint_generator* generator = nullptr;
  REQUIRE(idmint_open("orders", &options, &generator) == IDMINT_OK);
  std::uint64_t id = 0;
  CHECK(idmint_next(generator, &id) == IDMINT_ERR_INTERRUPTED);
  CHECK(times_asked == 3);
  idmint_close(generator);
}

TEST_CASE("a Uuid compares, hashes, prints and parses") {
  const Uuid low = Uuid::parse("{017F22E2-79B0-7CC3-98C4-DC0C0C07398F}");
  const Uuid high = Uuid::parse("urn:uuid:917f22e2-79b0-4cc3-98c4-dc0c0c07398f");
  CHECK((std::ostringstream{} << low).str() == "017f22e2-79b0-7cc3-98c4-dc0c0c07398f");
  CHECK(low.version() == 7);
  CHECK((low < high && high > low && low != high && low <= low && high >= low));
  CHECK(std::unordered_set<Uuid>{low, high, Uuid::parse("017f22e279b07cc398c4dc0c0c07398f")}.size() == 2);
  CHECK_THROWS_AS(Uuid::parse("017f22e2-79b0-7cc3-98c4-dc0c0c07398g"), Error);
}

TEST_CASE("uuid4 needs no daemon, and every bit but the six fixed ones is random") {
  Generator generator{"uuid4", {.socket = "/nonexistent/idmint.sock"}};
  std::array<int, 128> ones{};
  for (int i = 0; i < 10'000; ++i) {
    const Uuid uuid = generator.next_uuid();
    for (std::size_t bit = 0; bit < 128; ++bit) ones.at(bit) += uuid.bytes.at(bit / 8) >> (7 - bit % 8) & 1;
  }
  const std::map<std::size_t, int> fixed{{48, 0}, {49, 10'000}, {50, 0}, {51, 0}, {64, 10'000}, {65, 0}};
  for (std::size_t bit = 0; bit < 128; ++bit) {
    CHECK((fixed.contains(bit) ? ones.at(bit) == fixed.at(bit) : std::abs(ones.at(bit) - 5000) < 400));
  }
  CHECK(generator.try_next_uuid().value().version() == 4);
  const std::string text = generator.try_next_text().value();
  CHECK(generator.to_text(generator.uuid_from_text(text)) == text);
  CHECK_THROWS_WITH(generator.next(), says("idmint_next_uuid"));
}

}  // namespace
}  // namespace idmint::client
