#pragma once

#include <atomic>
#include <utility>

#include "protocol/ids/id_style.hpp"

namespace idmint::client {

// Every style that a handle has been told, which is one, or one for each period of a serial. Each is kept
// once, unchanged, for as long as the handle. So threads share them with no lock, and compare them by
// address.
class KnownStyles {
 public:
  KnownStyles() = default;
  KnownStyles(KnownStyles&&) = delete;
  ~KnownStyles() {
    for (const Node* node = newest_; node != nullptr;) delete std::exchange(node, node->earlier);
  }

  // It needs one caller at a time. Unlike a standard list, this one is whole wherever a fork interrupts it.
  const IdStyle* keep(IdStyle&& style) {
    for (const Node* node = newest_; node != last_outdated_; node = node->earlier)
      if (node->style == style) return &node->style;
    newest_ = new Node{std::move(style), newest_};
    return &newest_.load()->style;
  }

  // No later style has the address of one from before this, even if they are equal.
  void start_again() { last_outdated_ = newest_; }

 private:
  struct Node {
    IdStyle style;
    const Node* earlier;
  };

  std::atomic<const Node*> newest_ = nullptr;
  const Node* last_outdated_ = nullptr;
};

}  // namespace idmint::client
