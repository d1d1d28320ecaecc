#pragma once

#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {

// Text that does not even resemble an ID or a time. It may be a heading, or a row of several columns.
struct Unrecognised : BadInput {
  using BadInput::BadInput;
};

// Text that is no value, but has so much of one that it is no header either. It may be a title above one.
struct TitleOrBadValue : Unrecognised {
  using Unrecognised::Unrecognised;
};

// A fault that every row would have, such as a flag that is missing, so that reading on is no use.
struct BadTable : BadInput {
  using BadInput::BadInput;
};

// Throws BadInput unless it has the form of "generator" or "generator:key".
inline void require_valid_name(std::string_view name) {
  if (const auto refusal = check_name(name)) throw BadInput(refusal->message);
}

}  // namespace idmint::cli
