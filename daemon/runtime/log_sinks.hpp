#pragma once

#include <memory>

#include <spdlog/sinks/sink.h>

#include "config/config.hpp"

// Where the log's lines go, and how they look. A message's logger name is its code, or empty, and its text
// has no control characters. The sinks may block, take no lock, and throw if a line could not be written.
namespace idmint::runtime {

enum class Destination : std::uint8_t {
  stream,          // standard error
  journal_stream,  // the same, with the "<N>" from which the journal reads a line's priority
  journal,         // its own socket, which also takes fields
};

// `is_bare` leaves the time and the level out of a line of text.
std::unique_ptr<spdlog::sinks::sink> make_sink(Destination destination, config::LogFormat format,
                                               bool is_bare);

}  // namespace idmint::runtime
