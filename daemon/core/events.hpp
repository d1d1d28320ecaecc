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
#include "daemon/core/store/jobs.hpp"
#include "daemon/core/state/snapshot.hpp"
#include "protocol/wire/frame.hpp"

// What goes into the engine, and what comes out.
namespace idmint::core {

struct Next {
  std::string name;
  std::uint32_t count = 1;
  bool wants_numbers = false;  // It has no use for text.
  bool can_borrow = false;
};

struct Raise {
  std::string name;
  std::optional<std::uint64_t> above;  // nothing if `text` is no number
  std::string text;                    // as the admin wrote it, if that is known
};

// Says what that raise would do, and raises nothing.
struct PreviewRaise {
  Raise raise;
};

// These are for one generator, or for all if the name is empty.
struct Pause {
  std::string name;
};
struct Resume {
  std::string name;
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

// Records a backfill's run, and so sets its node number aside. With no run, it only asks for the earlier
// ones.
struct SetAside {
  std::uint64_t node = 0;
  std::optional<BackfillRun> run;
  BackfillRuns extended;  // See add_run().
};

// Waits for the outcome of a reload, which the edge carries out.
struct Reload {
  std::uint64_t round = 0;  // The edge numbers its reloads, and this is the first to begin after the request.
};

using Request = std::variant<Next, Ready, Raise, AcceptClock, Acknowledge, Adopt, ListNodeHolders,
                             PreviewRaise, Pause, Resume, Reload, SetAside>;

struct Asked {
  Ticket ticket = 0;
  Request request;
  Millis timeout = default_timeout;
  std::shared_ptr<const Asker> asker;  // All that have none count as one user.
};

// A client has hung up, that was waiting or had borrowed. It gets no answer.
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

struct Stop {
  // Another engine will take over, so the requests and the node's claim are kept. Effects::may_hand_over or
  // Effects::reload_refused follows, unless a plain Stop comes first.
  bool for_reload = false;
};

struct Reloaded {
  std::uint64_t round = 0;
  bool applied = false;
  std::string message;  // what changed, or why nothing did
};

using Event = std::variant<Asked, Gone, Saved, Done, Wake, Stop, Reloaded>;

struct Confirmation {
  std::string message;
  std::vector<Finding> warnings;  // of a preview: why the change may be a mistake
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
  std::vector<Taken> taken;
  Notices notices;
  BootMs wake = never;   // when the engine wants Wake, if nothing comes sooner
  bool stopped = false;  // a clean stop is complete

  // Each ends a stop for a reload, and is set once.
  bool may_hand_over = false;                 // The state on the disk is as after a clean stop.
  std::optional<std::string> reload_refused;  // why the engine goes on as before
};

}  // namespace idmint::core
