#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "protocol/wire/loan.hpp"

namespace idmint::core {

// The memory of one loan. It starts as zeros, but for `Terms::lender`.
class Pages {
 public:
  virtual ~Pages() = default;

  [[nodiscard]] virtual std::uint64_t number() const = 0;  // by which the server finds them; never 0
  [[nodiscard]] virtual loan::Terms& terms() = 0;
  [[nodiscard]] virtual loan::Cursor& cursor() = 0;
  [[nodiscard]] virtual std::span<loan::Place> places() = 0;
  [[nodiscard]] virtual std::span<loan::Word> words() = 0;  // one for each place
};

// The runtime supplies the memory, since the core makes no system call.
class PageMaker {
 public:
  virtual ~PageMaker() = default;

  // Null when there are too many, or the kernel can't make them safe to share. No page is ever given twice,
  // since a borrower's mapping can't be taken back.
  virtual std::unique_ptr<Pages> make_pages() = 0;
};

}  // namespace idmint::core
