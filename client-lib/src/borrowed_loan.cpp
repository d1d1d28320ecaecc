#include "client-lib/src/borrowed_loan.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "protocol/base/mapping.hpp"

namespace idmint::client {
namespace {

// To touch a page past the end of a file would kill the program.
bool always_holds(const Descriptor& file, std::size_t bytes) {
  struct stat status{};
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && ::fstat(file.get(), &status) == 0 &&
         static_cast<std::size_t>(status.st_size) >= bytes;
}

bool keep_from_children(const Mapping& mapping) {
  return mapping && ::madvise(mapping.address(), mapping.bytes(), MADV_DONTFORK) == 0;
}

bool move_over(Mapping& mapping, void* old) {
  const std::size_t bytes = mapping.bytes();
  if (::mremap(mapping.address(), bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, old) == MAP_FAILED)
    return false;
  mapping.release();
  return true;
}

}  // namespace

// Other threads may still be reading the old pages, so the new ones take their place, and no address is ever
// left unmapped. A thread that read a mixture is stopped by may_take(), or by a place's tenancy. One that had
// passed those loses its swap: a new loan's own word starts above every ID of the old one, and its places'
// words start at random. Only a daemon that has lost its state could open at the same word again.
void BorrowedLoan::replace(const LoanNote& note, const Descriptor& terms, const Descriptor& cursors) {
  shut();
  own_style_ = nullptr;
  if (note.borrower >= 2 * loan::Cursor::most_borrowers || !always_holds(terms, sizeof(loan::TermsFile)) ||
      !always_holds(cursors, sizeof(loan::CursorFile)))
    return;
  Mapping new_terms{sizeof(loan::TermsFile), terms.get(), PROT_READ};
  Mapping new_cursors{sizeof(loan::CursorFile), cursors.get(), PROT_READ | PROT_WRITE};
  if (!keep_from_children(new_terms) || !keep_from_children(new_cursors)) return;

  if (terms_ == nullptr) {
    cursors_ = static_cast<loan::CursorFile*>(new_cursors.release());
    terms_ = static_cast<loan::TermsFile*>(new_terms.release());
    is_whole_ = true;
  } else {
    is_whole_ = move_over(new_cursors, cursors_) && move_over(new_terms, terms_);
  }
  borrower_ = note.borrower;
  window_ = note.prefetch;
  may_buffer_ = window_ > 0ms;
}

bool BorrowedLoan::has_place(PlaceNote place) const {
  return is_whole_ && place.tenancy != 0 && place.index < loan::most_places &&
         (terms_->terms.lender & loan::Terms::thread_mask) != 0 &&
         terms_->places[place.index].tenancy == place.tenancy;
}

bool BorrowedLoan::is_own_repeat(std::uint64_t first, std::uint64_t highest_before) {
  if (first <= last_asked_) highest_of_favoured_ = highest_of_others_ = 0;
  return loan::is_repeat(first, std::exchange(last_asked_, first), highest_before);
}

void BorrowedLoan::unmap() {
  if (terms_ == nullptr) return;
  ::munmap(terms_, sizeof(loan::TermsFile));
  ::munmap(cursors_, sizeof(loan::CursorFile));
}

}  // namespace idmint::client
