#include "base/text.h"
#include "cli/command.h"
#include "io/console.h"
#include "report/calibration_report.h"
#include "telemetry/nccl_log.h"

namespace wattle {
namespace {

NodeTypeId measured_type(const Cluster& cluster, const std::string& name) {
  std::vector<std::string> names;
  NodeTypeId found;
  for (const NodeTypeId id : cluster.types.ids()) {
    if (cluster.types[id].gpus == 0) continue;
    names.push_back(cluster.types[id].name);
    if (name.empty() || key_form(name) == key_form(names.back())) found = id;
  }
  if (names.empty())
    throw InputError("the cluster has no GPUs", "give the cluster that the logs are from");
  if (found == NodeTypeId() || (name.empty() && names.size() > 1)) {
    throw InputError("it is not clear which of the cluster's node types the logs are from",
                     "give --node-type with one of " + join(names));
  }
  return found;
}

std::vector<AllReduceRun> read_logs(const std::vector<std::string>& paths) {
  std::vector<AllReduceRun> runs;
  runs.reserve(paths.size());
  for (const std::string& path : paths) runs.push_back(read_nccl_log(read_text_file(path)));
  return runs;
}

int run_calibration(const Arguments& arguments) {
  const auto before = load_cluster(arguments.text("--cluster"));
  const NodeTypeId type = measured_type(*before, arguments.text("--node-type"));
  const auto fitted = read_logs(arguments.all("LOG"));
  const auto checked = read_logs(arguments.all("--check"));
  Cluster after = *before;
  calibrate(after, type, fitted);

  if (arguments.has("--output")) save_cluster(arguments.text("--output"), after);
  if (arguments.text("--output") == "-") return kDone;
  const Calibration calibration{*before, after, type, fitted, checked};
  print(arguments.has("--json") ? to_json(calibration_json(calibration))
                                : calibration_text(calibration));
  return kDone;
}

}  // namespace

Command calibrate_command() {
  return {
      "calibrate",
      "Fit the link figures of a cluster to its nccl-tests logs",
      "wattle calibrate 1node.log 2nodes.log --cluster cluster.yaml -o calibrated.yaml",
      {{"LOG", "FILE", "Output of all_reduce_perf, on nodes as close as they can be", true, true},
       cluster_option(),
       {"--node-type", "TYPE", "The type that was measured, if the cluster has several"},
       {"--check", "FILE", "A log to predict, and not to fit", false, true},
       {.name = "--output",
        .placeholder = "FILE",
        .help = "Write the cluster with the fitted figures",
        .short_name = "-o"},
       json_option()},
      run_calibration};
}

}  // namespace wattle
