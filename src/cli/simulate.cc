#include "cli/reported_replays.h"
#include "io/console.h"

namespace wattle {
namespace {

int simulate(const Arguments& arguments) {
  ReportedReplays replays(arguments);
  const Policy policy = replays.policy(arguments.text("--policy", "wattle"));
  const ReplayResult result =
      replays.run(policy, arguments.text("--schedule"), arguments.text("--energy"));
  replays.write_report();
  warn(rejection_warnings(result));
  if (arguments.text("--schedule") != "-" && arguments.text("--energy") != "-") {
    print(arguments.has("--json") ? to_json(replay_json(result)) : replay_text(result));
  }
  return kDone;
}

}  // namespace

Command simulate_command() {
  Command command{"simulate", "Replay a trace of jobs on a cluster",
                  "wattle simulate --cluster cluster.yaml --trace jobs.csv --schedule runs.csv",
                  replay_options(), simulate};
  command.options.push_back(policy_option());
  command.options.push_back({"--schedule", "FILE", "Write a CSV row for each node of each run"});
  command.options.push_back({"--energy", "FILE", "Write a CSV row with the energy of each job"});
  command.options.push_back(report_option());
  return command;
}

}  // namespace wattle
