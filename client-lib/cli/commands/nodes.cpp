#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"

namespace idmint::cli {

int nodes(const Target& target, bool json) {
  const Json records = ask_daemon(target, Op::nodes);
  if (json) {
    print(records.dump() + '\n');
    return 0;
  }
  Table table{{"NODE", "HOST", "UNTIL", "STATE", ""}};
  for (const Json& record : records) {
    table.push_back({record.at("node").dump(), record.at("host"), record.at("until"),
                     record.at("held") ? "held" : "free",
                     record.at("layout_differs") ? "! its layout or epoch differs from ours" : ""});
  }
  print(format_table(table));
  return 0;
}

}  // namespace idmint::cli
