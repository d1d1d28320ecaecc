#include "daemon/runtime/shared_pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstddef>
#include <new>
#include <system_error>

#include "daemon/runtime/log.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/base/mapping.hpp"
#include "protocol/base/text.hpp"

namespace idmint::runtime {
namespace {

void require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

Descriptor make_file(const char* name, std::size_t bytes) {
  Descriptor file{::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)};
  require(static_cast<bool>(file), "memfd_create");
  require(::ftruncate(file.get(), static_cast<off_t>(bytes)) == 0, "ftruncate");
  // A borrower that has closed its standard output gets the file under that number for a moment. What it
  // prints then fails at the sealed end, and does not land on the cursor.
  require(::lseek(file.get(), 0, SEEK_END) >= 0, "lseek");
  return file;
}

void seal(const Descriptor& file, int more_seals) {
  require(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | more_seals) == 0,
          "sealing a memfd, which needs Linux 5.1");
}

}  // namespace

// A private page with the list's entry lies just below the terms, since the kernel finds each futex at one
// fixed distance from its entry.
class SharedPages::Mapped final : public core::Pages {
 public:
  Mapped(SharedPages& maker, std::uint64_t number) : maker_(maker), number_(number) {
    require(entry_and_terms_ && cursor_, "mmap");
    require(::mmap(&terms(), sizeof(loan::TermsFile), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                   terms_file_.get(), 0) != MAP_FAILED,
            "mmap");
    seal(terms_file_, F_SEAL_FUTURE_WRITE);
    seal(cursor_file_, 0);
    maker_.made_[number_] = this;
    entry().next = maker_.held_.list.next;
    maker_.held_.list.next = &entry();
    terms().lender = static_cast<std::uint32_t>(::gettid());
  }

  Mapped(Mapped&&) = delete;

  ~Mapped() override {
    robust_list* before = &maker_.held_.list;
    while (before->next != &entry()) before = before->next;
    before->next = entry().next;
    maker_.made_.erase(number_);
  }

  [[nodiscard]] std::uint64_t number() const override { return number_; }
  [[nodiscard]] loan::Terms& terms() override { return mapped_terms().terms; }
  [[nodiscard]] loan::Cursor& cursor() override { return cursor_.at<loan::CursorFile>(0).cursor; }
  [[nodiscard]] std::span<loan::Place> places() override { return mapped_terms().places; }
  [[nodiscard]] std::span<loan::Word> words() override { return cursor_.at<loan::CursorFile>(0).words; }

  [[nodiscard]] std::optional<std::array<int, 2>> descriptors() const {
    return terms_file_ ? std::optional{std::array{terms_file_.get(), cursor_file_.get()}} : std::nullopt;
  }

  void close_files() {
    terms_file_ = {};
    cursor_file_ = {};
  }

 private:
  robust_list& entry() { return entry_and_terms_.at<robust_list>(0); }
  loan::TermsFile& mapped_terms() { return entry_and_terms_.at<loan::TermsFile>(page_bytes()); }

  SharedPages& maker_;
  std::uint64_t number_;
  Descriptor terms_file_ = make_file("idmint-terms", sizeof(loan::TermsFile));
  Descriptor cursor_file_ = make_file("idmint-cursor", sizeof(loan::CursorFile));
  Mapping entry_and_terms_{page_bytes() + sizeof(loan::TermsFile)};
  Mapping cursor_{sizeof(loan::CursorFile), cursor_file_.get(), PROT_READ | PROT_WRITE};
};

SharedPages::SharedPages(std::size_t most) : most_(most) {
  static_assert(offsetof(loan::Terms, lender) == 0 && loan::Terms::thread_mask == FUTEX_TID_MASK);
  held_.list.next = &held_.list;
  held_.futex_offset = static_cast<long>(page_bytes());
}

SharedPages::~SharedPages() {
  static robust_list_head none{.list = {&none.list}};
  if (last_number_ > 0) ::syscall(SYS_set_robust_list, &none, sizeof none);
}

std::unique_ptr<core::Pages> SharedPages::make_pages() try {
  if (made_.size() >= std::min(most_, room_for_)) return nullptr;
  require(::syscall(SYS_set_robust_list, &held_, sizeof held_) == 0, "set_robust_list");
  return std::make_unique<Mapped>(*this, ++last_number_);
} catch (const std::system_error& error) {
  // A shortage may pass, but a kernel or a sandbox that refuses will refuse again.
  const int cause = error.code().value();
  if (cause != ENOMEM && cause != EMFILE && cause != ENFILE) most_ = 0;
  if (!std::exchange(has_warned_, true)) {
    log(core::Severity::warning,
        fmt::format("a cursor can't be lent ({}), so its clients pay a round trip for their IDs; check the "
                    "daemon's limits and its sandbox, or set `lend: off`",
                    error.what()));
  }
  return nullptr;
}

void SharedPages::keep_within(std::size_t descriptors) {
  room_for_ = descriptors / 2;
  if (made_.size() <= room_for_) return;
  for (const auto& [number, pages] : made_) pages->close_files();
}

std::optional<std::array<int, 2>> SharedPages::descriptors(std::uint64_t number) const {
  const auto found = made_.find(number);
  return found != made_.end() ? found->second->descriptors() : std::nullopt;
}

}  // namespace idmint::runtime
