// idmint through libidmint. Each case's first argument is a generator's name.
#include <atomic>

#include <idmint/idmint.hpp>

#include "tests/bench/measure.hpp"

namespace idmint::bench {
namespace {

using namespace std::chrono_literals;

// NAME COUNT THREADS HANDLES
Figures next(const Arguments& arguments) {
  std::vector<Generator> handles;
  while (handles.size() < std::stoul(arguments.at(3))) handles.emplace_back(arguments.at(0));
  const std::size_t last = handles.size() - 1;
  return time_each(std::stoul(arguments.at(1)), std::stoul(arguments.at(2)),
                   [&handles, last](std::size_t thread) { return handles[std::min(thread, last)].next(); });
}

// NAME COUNT
Figures next_uuid(const Arguments& arguments) {
  Generator generator{arguments.at(0)};
  return time_each(std::stoul(arguments.at(1)), 1, [&](std::size_t) { return generator.next_uuid().bytes; });
}

// NAME COUNT
Figures next_text(const Arguments& arguments) {
  Generator generator{arguments.at(0)};
  std::string last;
  const std::size_t count = std::stoul(arguments.at(1));
  const auto start = Clock::now();
  for (std::size_t taken = 0; taken < count; ++taken) {
    std::string text = generator.next_text();
    require(text > last, "the texts do not rise");
    last = std::move(text);
  }
  return {{"ns", nanoseconds_since(start) / static_cast<double>(count)}};
}

// TEXT_NAME NUMBER_NAME COUNT: the median time of a call of each. A round trip's time depends on whether the
// daemon is polling at that moment, so the two take turns call by call.
Figures text_and_number(const Arguments& arguments) {
  Generator of_texts{arguments.at(0)};
  Generator of_numbers{arguments.at(1)};
  std::vector<std::string> texts(std::stoul(arguments.at(2)));
  std::vector<std::uint64_t> numbers(texts.size());
  std::vector<double> text_waits(texts.size());
  std::vector<double> number_waits(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    auto asked = Clock::now();
    texts[i] = of_texts.next_text();
    text_waits[i] = nanoseconds_since(asked);
    asked = Clock::now();
    numbers[i] = of_numbers.next();
    number_waits[i] = nanoseconds_since(asked);
  }
  require_distinct(texts);
  require_distinct(numbers);
  return {{"text", percentiles(text_waits).at("p50")}, {"number", percentiles(number_waits).at("p50")}};
}

// NAME BLOCK ROUNDS. Each block is checked between the timed calls.
Figures fill(const Arguments& arguments) {
  Generator generator{arguments.at(0)};
  std::vector<std::uint64_t> block(std::stoul(arguments.at(1)));
  const std::size_t rounds = std::stoul(arguments.at(2));
  double took = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    const std::uint64_t last = block.back();
    const auto start = Clock::now();
    generator.fill(block.data(), block.size());
    took += nanoseconds_since(start);
    require(block.front() > last && std::ranges::adjacent_find(block, std::greater_equal{}) == block.end(),
            "the IDs do not rise");
  }
  return {{"ns", took / static_cast<double>(rounds * block.size())}};
}

// NAME CLIENTS SECONDS: greedy clients and, if they are many, one more that asks for an ID each millisecond.
// The first half second is left out, since a burst into max_lead would put the rate above the ceiling.
Figures greedy(const Arguments& arguments) {
  const std::size_t clients = std::stoul(arguments.at(1));
  const std::chrono::seconds span{std::stol(arguments.at(2))};
  enum Phase : std::uint8_t { warming, timing, done };
  std::atomic<Phase> phase = warming;
  std::vector<std::vector<std::uint64_t>> taken(clients);
  std::vector<std::jthread> threads;
  threads.reserve(clients);
  for (auto& ids : taken) {
    ids.reserve(5'000'000 * static_cast<std::size_t>(span.count()) / clients);
    threads.emplace_back([&] {
      Generator generator{arguments.at(0)};
      for (Phase now = warming; now != done; now = phase) {
        const std::uint64_t id = generator.next();
        if (now == timing) ids.push_back(id);
      }
    });
  }
  std::this_thread::sleep_for(500ms);
  const auto start = Clock::now();
  phase = timing;
  std::vector<double> waits;
  while (clients > 1 && Clock::now() < start + span) {
    Generator modest{arguments.at(0)};  // a new handle asks for one ID
    const auto asked = Clock::now();
    static_cast<void>(modest.next());
    waits.push_back(nanoseconds_since(asked));
    std::this_thread::sleep_for(1ms);
  }
  std::this_thread::sleep_until(start + span);
  phase = done;
  const double took = nanoseconds_since(start);
  threads.clear();

  std::vector<std::uint64_t> all;
  for (const auto& ids : taken) all.insert(all.end(), ids.begin(), ids.end());
  Figures figures = waits.empty() ? Figures{} : percentiles(waits);
  figures["ns"] = took / static_cast<double>(all.size());
  require_distinct(std::move(all));
  return figures;
}

// NAME COUNT THREADS: threads on one handle take IDs as fast as they can, until they have COUNT among them.
// With a fixed share for each, a thread would finish in one turn on the core, and never meet the others.
Figures crowd(const Arguments& arguments) {
  constexpr std::size_t step = 20;
  Generator generator{arguments.at(0)};
  std::vector<std::uint64_t> ids(std::stoul(arguments.at(1)) / step * step);
  std::vector<std::jthread> threads(std::stoul(arguments.at(2)));
  std::atomic<std::size_t> claimed = 0;
  std::atomic<std::size_t> finished = 0;
  std::latch ready{std::ssize(threads) + 1};
  Clock::time_point end;
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      ready.arrive_and_wait();
      for (std::size_t first = 0; (first = claimed.fetch_add(step)) < ids.size();) {
        for (std::size_t i = first; i < first + step; ++i) ids[i] = generator.next();
      }
      if (++finished == threads.size()) end = Clock::now();
    }};
  }
  const auto start = Clock::now();
  ready.count_down();
  for (std::jthread& thread : threads) thread.join();
  const std::chrono::duration<double, std::nano> took = end - start;
  const double each = took.count() / static_cast<double>(ids.size());
  require_distinct(std::move(ids));
  return {{"ns", each}};
}

// NAME PER_SECOND COUNT
Figures paced(const Arguments& arguments) {
  Generator generator{arguments.at(0)};
  return time_paced(std::stoul(arguments.at(2)), std::stol(arguments.at(1)),
                    [&] { return generator.next(); });
}

// NAME PER_SECOND COUNT KEYS: the keys are named in turn.
Figures paced_keys(const Arguments& arguments) {
  Generator generator{arguments.at(0)};
  const std::size_t keys = std::stoul(arguments.at(3));
  std::size_t key = 0;
  const auto take = [&] {
    key = (key + 1) % keys;
    return std::pair{key, generator.next_for(std::to_string(key))};
  };
  return time_paced(std::stoul(arguments.at(2)), std::stol(arguments.at(1)), take);
}

}  // namespace

Cases library_cases() {
  return {{"next", next},   {"next-uuid", next_uuid},   {"next-text", next_text},
          {"fill", fill},   {"greedy", greedy},         {"crowd", crowd},
          {"paced", paced}, {"paced-keys", paced_keys}, {"text-and-number", text_and_number}};
}

}  // namespace idmint::bench
