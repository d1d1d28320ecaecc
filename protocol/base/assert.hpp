#pragma once

namespace idmint {
[[noreturn, gnu::cold]] void assertion_failed(const char* condition, const char* file, int line);
}

// Aborts, in every build, if the condition is false. It is for our own bugs, never for bad input or a failing
// disk: a crash is cheap, since a restart is always safe, and a duplicate is not.
#define IDMINT_ASSERT(...) \
  ((__VA_ARGS__) ? static_cast<void>(0) : ::idmint::assertion_failed(#__VA_ARGS__, __FILE_NAME__, __LINE__))
