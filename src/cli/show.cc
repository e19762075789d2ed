#include "cli/command.h"
#include "io/console.h"
#include "report/cluster_report.h"

namespace wattle {
namespace {

int show(const Arguments& arguments) {
  const auto cluster = load_cluster(arguments.text("CLUSTER"));
  print(arguments.has("--json") ? to_json(cluster_json(*cluster)) : cluster_text(*cluster));
  return kDone;
}

}  // namespace

Command show_command() {
  return {"show",
          "Print a cluster's fabric as a tree",
          "wattle show cluster.yaml",
          {{"CLUSTER", "FILE", "The cluster file; - is standard input", true}, json_option()},
          show};
}

}  // namespace wattle
