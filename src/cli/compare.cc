#include <filesystem>

#include "cli/reported_replays.h"
#include "io/console.h"

namespace wattle {
namespace {

// runs.csv becomes runs.fifo.csv.
std::string schedule_path(const Arguments& arguments, const Policy& policy) {
  if (!arguments.has("--schedule")) return "";
  std::filesystem::path path = arguments.text("--schedule");
  return path.replace_extension(policy.name + path.extension().string());
}

int compare(const Arguments& arguments) {
  ReportedReplays replays(arguments);
  std::vector<std::string> names = arguments.all("--policy");
  if (names.empty()) names = {"wattle", "fifo"};
  std::vector<Policy> policies;
  policies.reserve(names.size());
  for (const std::string& name : names) policies.push_back(replays.policy(name));

  std::vector<ReplayResult> results;
  results.reserve(policies.size());
  for (const Policy& policy : policies)
    results.push_back(replays.run(policy, schedule_path(arguments, policy)));
  replays.write_report();
  warn(rejection_warnings(results.front()));
  print(arguments.has("--json") ? to_json(comparison_json(results)) : comparison_text(results));
  return kDone;
}

}  // namespace

Command compare_command() {
  Command command{
      "compare", "Replay a trace under several policies, side by side",
      "wattle compare --cluster cluster.yaml --trace jobs.csv --policy wattle --policy fifo",
      replay_options(), compare};
  command.options.push_back(
      {"--policy", "POLICY", policy_option().help + " (default: wattle and fifo)", false, true});
  command.options.push_back(
      {"--schedule", "FILE", "Write each policy's runs: runs.csv gives runs.fifo.csv"});
  command.options.push_back(report_option());
  return command;
}

}  // namespace wattle
