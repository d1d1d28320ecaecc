#pragma once

#include <linux/futex.h>

#include <array>
#include <map>
#include <optional>

#include "daemon/core/lending/pages.hpp"

namespace idmint::runtime {

// Makes each loan's pages as two sealed memfds, which can be passed to borrowers. Neither can be resized, so
// no access to them faults, and nobody but the daemon can write the terms.
//
// Each `Terms::lender` is on the robust list of the thread that made this, which must be the event loop's.
// When that thread ends, however it does, the kernel clears them all before it lets go of the state's lock.
// The list is our own, since a robust mutex would put the daemon's addresses in a page that others read. It
// takes the place of the C library's, so that thread can have no robust mutex.
class SharedPages final : public core::PageMaker {
 public:
  // How many loans there may be when the process can have so many descriptors open. Each has two.
  static constexpr std::size_t most_for(std::size_t descriptors) {
    return std::min<std::size_t>(descriptors / 64, 256);
  }

  explicit SharedPages(std::size_t most);
  SharedPages(SharedPages&&) = delete;
  ~SharedPages() override;  // All pages must have gone.

  std::unique_ptr<core::Pages> make_pages() override;

  // Connections come first. Loans that have more descriptors than this close them, and go on with the
  // borrowers that they have.
  void keep_within(std::size_t descriptors);

  // Those of the terms and the cursor, unless the loan has ended or closed them.
  [[nodiscard]] std::optional<std::array<int, 2>> descriptors(std::uint64_t number) const;

 private:
  class Mapped;

  std::size_t most_;
  std::size_t room_for_ = SIZE_MAX;  // loans, beside the connections
  robust_list_head held_{};
  std::map<std::uint64_t, Mapped*> made_;
  std::uint64_t last_number_ = 0;
  bool has_warned_ = false;
};

}  // namespace idmint::runtime
