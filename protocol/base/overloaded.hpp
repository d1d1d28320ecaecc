#pragma once

namespace idmint {

// One visitor for std::visit, made of a lambda for each alternative.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace idmint
