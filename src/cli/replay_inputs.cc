#include "cli/replay_inputs.h"

#include "base/text.h"
#include "files/policy_file.h"
#include "io/console.h"
#include "traces/schedule_file.h"
#include "traces/trace_file.h"

namespace wattle {
namespace {

double parse_model_error(std::string_view text) {
  const bool negative = text.starts_with('-');
  const double share = parse_share(text.substr(negative ? 1 : 0));
  if (share > 0.9) throw InputError(quote(text) + " is out of range", "give -90% to 90%");
  return negative ? -share : share;
}

}  // namespace

std::vector<Option> replay_options() {
  return {
      cluster_option(),
      {"--trace", "FILE", "The jobs: a native trace, sacct -P output, Philly or openb", true},
      {"--columns", "MAP", "Other column names and units: submit=queued_at:ms,gpus=num_gpu", false,
       true},
      {"--no-slowdown", "", "Run every job for exactly its recorded duration"},
      {"--no-queue", "", "Start a job that fits when it arrives, and reject one that does not"},
      {"--model-error", "SHARE", "Have the scheduler misjudge the links by this much: 30% or -30%"},
      json_option()};
}

ReplayInputs::ReplayInputs(const Arguments& arguments)
    : cluster_(load_cluster(arguments.text("--cluster"))),
      options_{.slowdown = !arguments.has("--no-slowdown")},
      queueing_(!arguments.has("--no-queue")) {
  arguments.read("--model-error", options_.model_error, parse_model_error);
  Warnings warnings;
  trace_ = read_trace(read_text_file(arguments.text("--trace")),
                      join(arguments.all("--columns"), ","), warnings);
  warn(warnings);
}

Policy ReplayInputs::policy(const std::string& name) const {
  Policy result = load_policy(name);
  result.queueing = queueing_;
  return result;
}

ReplayResult ReplayInputs::run(const Policy& policy, const std::string& schedule_path) const {
  ProgressBar progress(policy.name);
  ReplayOptions options = options_;
  OutputFile schedule(schedule_path);
  if (!schedule_path.empty()) {
    schedule.write(kScheduleHeader);
    options.on_run = [&](const RunRecord& run) { schedule.write(schedule_rows(*cluster_, run)); };
  }
  options.on_progress = [&](double share) { progress.show(share); };
  Outcome outcome = replay(cluster_, trace_, policy, options);
  schedule.commit();
  return {policy.name, outcome.installed_gpus, summarize(trace_, outcome),
          std::move(outcome.rejections)};
}

}  // namespace wattle
