#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "daemon/core/base/asker.hpp"
#include "daemon/core/base/now.hpp"
#include "daemon/core/base/report.hpp"
#include "daemon/core/fleet/jobs.hpp"
#include "daemon/core/state/snapshot.hpp"
#include "protocol/wire/frame.hpp"

// What goes into the engine, and what comes out.
namespace idmint::core {

// The edge's name for whoever asked. It has one request in the engine at a time.
using Ticket = std::uint64_t;

struct Next {
  std::string name;
  std::uint32_t count = 1;
  bool wants_numbers = false;  // It has no use for text.
};

struct Raise {
  std::string name;
  std::optional<std::uint64_t> above;  // nothing if `text` is no number
  std::string text;                    // as the admin wrote it, if that is known
};

// Whether these generators, or else all, could issue now. It spends no ID, and never waits.
struct Ready {
  std::vector<std::string> names;
};

struct AcceptClock {};
struct Acknowledge {};

// An admin's word on state that is a copy.
struct Adopt {
  bool restored = false;  // It may be old. Otherwise it was moved: it is the only copy, and is current.
};

struct ListNodeHolders {};

using Request = std::variant<Next, Ready, Raise, AcceptClock, Acknowledge, Adopt, ListNodeHolders>;

struct Asked {
  Ticket ticket = 0;
  Request request;
  Millis timeout = default_timeout;
  std::shared_ptr<const Asker> asker;  // All that have none count as one user.
};

// The client of a request that is waiting has hung up. It gets no answer.
struct Gone {
  Ticket ticket = 0;
};

struct Saved {
  std::optional<std::string> error;
};

struct Done {
  std::size_t store = 0;  // its place in the config
  JobResult result;
};

struct Wake {};
struct Stop {};

using Event = std::variant<Asked, Gone, Saved, Done, Wake, Stop>;

struct Confirmation {
  std::string message;
};

struct NodeList {
  Nodes nodes;
  UnixMs now;
  std::string own_layouts;
};

using Reply = std::variant<Grant, Refusal, Confirmation, NodeList>;

struct Answer {
  Ticket ticket = 0;
  Reply reply;
};

struct StoreJob {
  std::size_t store = 0;
  Job job;
};

// A step adds to the lists, and the edge empties them.
struct Effects {
  std::vector<Answer> answers;
  std::optional<Snapshot> save;  // changes to merge into the state and sync; Saved follows
  std::vector<StoreJob> jobs;    // Done follows each
  Notices notices;
  BootMs wake = never;   // when the engine wants Wake, if nothing comes sooner
  bool stopped = false;  // a clean stop is complete
};

}  // namespace idmint::core
