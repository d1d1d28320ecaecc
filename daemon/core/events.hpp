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
#include "daemon/core/state/snapshot.hpp"
#include "daemon/core/store/jobs.hpp"
#include "protocol/wire/frame.hpp"

// What goes into the engine, and what comes out.
namespace idmint::core {

struct Next {
  std::string name;
  std::uint32_t count = 1;
  bool wants_numbers = false;  // It has no use for text.
  Abilities abilities;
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
  bool is_for_fleet = false;
};
struct Resume {
  std::string name;
  bool is_for_fleet = false;
};

// Makes a store's tables, and sets its fleet up.
struct StoreInit {
  std::string store;
  bool is_sole_writer = false;  // The admin says that nothing else writes to its counters any more.
};

struct StoreHosts {
  std::string store;
};

// Ends a roll call that waits for an admin. A long list of highest IDs comes in several requests.
struct Recover {
  enum class How : std::uint8_t {
    explain,  // It says what happened, and changes nothing.
    no_loss,
    skip,
    highest_part,  // It raises those counters, and the roll call goes on.
    highest_last,
  };
  struct Highest {
    std::string name;  // "generator" or "generator:key"
    std::string id;    // as the admin wrote it
  };

  std::string store;
  How how = How::explain;
  std::string incident;
  std::uint64_t skip = 0;
  std::vector<Highest> highest;
  std::vector<std::string> generators;  // with the last part: all that any part has named, without keys
};

// Whether these generators, or else all, could issue now. It spends no ID, and never waits.
struct Ready {
  std::vector<std::string> names;
};

struct AcceptClock {};
struct Acknowledge {};

// An admin says what happened to a state that is a copy.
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

// Waits for the outcome of a reload, which the server carries out.
struct Reload {
  std::uint64_t round = 0;  // the number of the first reload to begin after the request
};

using Request = std::variant<Next, Ready, Raise, AcceptClock, Acknowledge, Adopt, ListNodeHolders,
                             PreviewRaise, Pause, Resume, Reload, SetAside, StoreInit, StoreHosts, Recover>;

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
  Exchanged exchanged;
};

struct Wake {
  bool for_report = false;  // So it also counts what is otherwise counted once a second.
};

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

// All that can happen but a request.
using Event = std::variant<Gone, Saved, Done, Wake, Stop, Reloaded>;

struct Confirmation {
  std::string message;
  std::vector<Finding> warnings;  // of a preview: why the change may be a mistake
};

struct NodeList {
  Nodes nodes;
  UnixMs now;
  std::string own_layouts;
};

struct HostList {
  struct Host {
    std::string name;
    std::string version;
    std::optional<std::uint64_t> node;
    UnixMs heard;  // when it last wrote its record, by its own clock; an idle host does so every 40 s
    std::optional<bool> has_signed;  // only during a roll call that hosts must sign
    bool is_this_host = false;
  };

  std::vector<Host> hosts;  // by name
  UnixMs now;
};

using Reply = std::variant<Grant, Refusal, Confirmation, NodeList, HostList>;

struct Answer {
  Ticket ticket = 0;
  Reply reply;
};

struct StoreJob {
  std::size_t store = 0;
  Exchange exchange;
};

// A step adds to the lists, and the caller empties them.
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
