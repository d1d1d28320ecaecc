#include "client-lib/src/borrowed_cursor.hpp"

#include <fcntl.h>
#include <sys/stat.h>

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
// left unmapped. A thread that read a mixture is stopped by may_take(). One that had passed it loses its
// swap, as a new loan's word starts above every ID of the old one. Only a daemon that has lost its state
// could open at the same word again.
void BorrowedCursor::replace(const LoanNote& note, const Descriptor& terms, const Descriptor& cursor) {
  if (note.borrower >= loan::Cursor::most_borrowers || !always_holds(terms, sizeof(loan::Terms)) ||
      !always_holds(cursor, sizeof(loan::Cursor)))
    return;
  Mapping new_terms{sizeof(loan::Terms), terms.get(), PROT_READ};
  Mapping new_cursor{sizeof(loan::Cursor), cursor.get(), PROT_READ | PROT_WRITE};
  if (!keep_from_children(new_terms) || !keep_from_children(new_cursor)) return;

  if (!is_held()) {
    cursor_ = static_cast<loan::Cursor*>(new_cursor.release());
    terms_ = static_cast<loan::Terms*>(new_terms.release());
  } else if (!move_over(new_cursor, cursor_) || !move_over(new_terms, terms_)) {
    form_ = no_form;  // The two pages may be of different loans.
    return;
  }
  borrower_ = note.borrower;
  form_ = terms_->shape.form;
  window_ = note.prefetch;
  may_buffer_ = window_ > 0ms;
  counted_ = own_count();
}

std::uint32_t BorrowedCursor::count_direct_takes() {
  if (!is_held()) return 0;
  const std::uint64_t before = std::exchange(counted_, own_count());
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(counted_ - before, max_run_count));
}

bool BorrowedCursor::is_repeat(std::uint64_t first_asked) {
  // No word can take the daemon below its own earlier reply. It has been rewound or has a new state, and may
  // never get back to these IDs.
  if (first_asked <= std::exchange(last_asked_, first_asked)) highest_.forget();
  return highest_.get() > 0 && first_asked <= highest_.get();
}

void BorrowedCursor::unmap() {
  if (!is_held()) return;
  ::munmap(terms_, sizeof(loan::Terms));
  ::munmap(cursor_, sizeof(loan::Cursor));
}

}  // namespace idmint::client
