#include "client-lib/src/fetch.hpp"

#include <fcntl.h>

#include "protocol/base/mapping.hpp"
#include "tests/unit/catch.hpp"

namespace idmint::client {
namespace {

// A supply whose fetches are answered by hand, in any order.
struct HandFedSupply {
  ForkWiped<Supply::Stock> stock;
  Supply supply{"orders", *stock};

  static std::uint32_t count_asked_by(Fetch& fetch) {
    std::string frame;
    fetch.write_request(frame, 1s);
    return read_next_request(std::string_view{frame}.substr(header_bytes))->count;
  }

  // Gives all that the fetch asks for, from `first` on, and returns the caller's ID.
  static std::uint64_t answer(Fetch& fetch, std::uint64_t first, const IdStyle& style = {},
                              const PassedPair& pages = {}) {
    Grant grant{.run = {first, 1, count_asked_by(fetch)}, .window = 1h};
    if (pages[0]) grant.loan.emplace();
    std::string frame;
    put_reply(frame, StyledGrant{grant, style}, Op::next);
    return std::get<Taken>(fetch.take_reply(std::string_view{frame}.substr(header_bytes), pages, true))
        .run.first;
  }

  // Uses up batches of 1, 2 and 4.
  void take_seven(const Call& call) {
    for (std::uint64_t id = 1; id <= 7; ++id) {
      if (supply.take_at_hand(call)) continue;
      Fetch fetch{supply, call, true};
      REQUIRE(answer(fetch, id) == id);
    }
  }
};

// The pages of a loan whose own word gives the numbers from `first` on.
PassedPair pages_lending(std::uint64_t first) {
  const auto sealed = [](off_t bytes) {
    Descriptor file{::memfd_create("loan", MFD_ALLOW_SEALING)};
    REQUIRE((::ftruncate(file.get(), bytes) == 0 && ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0));
    return file;
  };
  PassedPair pages{sealed(sizeof(loan::TermsFile)), sealed(sizeof(loan::CursorFile))};
  const Mapping terms_file{sizeof(loan::Terms), pages[0].get(), PROT_READ | PROT_WRITE};
  auto& terms = terms_file.at<loan::Terms>(0);
  terms.lender = 1;
  terms.written_at_ms = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  terms.limits.tick_limit = 1;
  terms.limits.count_limit = first + 100;
  terms.shape = {};
  Mapping{sizeof(loan::Word), pages[1].get(), PROT_READ | PROT_WRITE}.at<loan::Word>(0) = first;
  return pages;
}

TEST_CASE_METHOD(HandFedSupply, "a loan whose increment is damaged gives nothing, and doesn't crash") {
  const PassedPair pages = pages_lending(10);
  for (const std::uint64_t id : {1U, 2U}) {
    Fetch fetch{supply, {}, true};
    answer(fetch, id, {}, pages);
  }
  while (supply.take_at_hand({}).run.first == 3) continue;  // what the second fetch buffered
  REQUIRE(supply.take_at_hand({.count = 5}).run.first > 10);
  Mapping{sizeof(loan::Terms), pages[0].get(), PROT_READ | PROT_WRITE}.at<loan::Terms>(0).shape.increment = 0;
  CHECK(!supply.take_at_hand({.count = 5}));
}

TEST_CASE_METHOD(HandFedSupply, "of two fetches that overlap, neither leaves IDs below the other's") {
  const Call call{.key =
                      GENERATE(std::optional<std::string_view>{}, std::optional<std::string_view>{"acme"})};
  take_seven(call);
  Fetch earlier{supply, call, true};
  REQUIRE(count_asked_by(earlier) == 8);
  Fetch later{supply, call, true};

  SECTION("the later one ends first, with the higher ID") {
    CHECK(answer(later, 16) == 16);
    CHECK(answer(earlier, 8) == 8);
  }
  SECTION("the earlier one ends last, after a third has filled the buffer") {
    CHECK(answer(later, 8) == 8);
    Fetch third{supply, call, true};
    CHECK(answer(third, 9) == 9);
    CHECK(answer(earlier, 11) == 11);
  }
  SECTION("the earlier one ends with the highest ID, while a third waits for a batch") {
    CHECK(answer(later, 8) == 8);
    Fetch third{supply, call, true};
    REQUIRE(count_asked_by(third) == 2);
    CHECK(answer(earlier, 11) == 11);
    CHECK(answer(third, 9) == 9);
  }
  CHECK_FALSE(supply.take_at_hand(call));
}

TEST_CASE_METHOD(HandFedSupply, "a daemon's own text leaves no lower IDs from a fetch that overlapped") {
  Fetch of_text{supply, {Call::Kind::text}, true};
  take_seven({});
  Fetch of_integers{supply, {}, true};
  REQUIRE(answer(of_integers, 8) == 8);

  std::string frame;
  put_reply(frame, TextGrant{{"16"}});
  CHECK(std::get<std::string>(of_text.take_reply(frame.substr(header_bytes), {}, true)) == "16");
  CHECK_FALSE(supply.take_at_hand({}));
}

TEST_CASE_METHOD(HandFedSupply, "a late reply does not put its style on a later loan") {
  const IdStyle old_style{.text = IdStyle::Text::base32};
  take_seven({});
  Fetch earlier{supply, {}, true};
  Fetch later{supply, {}, true};
  answer(later, 1000, {}, pages_lending(1001));
  REQUIRE(supply.take_at_hand({}).run.first == 1001);

  answer(earlier, 8, old_style);
  const Taken taken = supply.take_at_hand({});
  CHECK((!taken || *taken.style != old_style));
}

}  // namespace
}  // namespace idmint::client
