#include "cli/replay_inputs.h"

#include "base/text.h"
#include "files/policy_file.h"
#include "io/console.h"
#include "traces/outage_file.h"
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

std::vector<Outage> seeded_failures(const Arguments& arguments, const Cluster& cluster,
                                    const Trace& trace) {
  Duration repair = std::chrono::hours(4);
  int seed = 1;
  arguments.read("--repair-time", repair, parse_duration);
  arguments.read_integer("--seed", seed, 0, std::numeric_limits<int>::max());
  Time horizon{};
  for (const TraceJob& job : trace) horizon = std::max(horizon, job.submit + job.duration);
  std::vector<Outage> failures;
  arguments.read("--fail-every", failures, [&](std::string_view text) {
    return random_failures(cluster, std::max(parse_duration(text), Duration(1)), repair, horizon,
                           seed);
  });
  return failures;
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
      {"--outages", "FILE",
       "Failures, drains and maintenance: a CSV of event,nodes,start,duration"},
      {"--fail-every", "TIME", "Fail each node at random, this long apart on average"},
      {"--repair-time", "TIME", "How long such a node stays down (default: 4h)"},
      {"--seed", "N", "For those failures (default: 1)"},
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
  if (arguments.has("--outages"))
    options_.outages = read_outages(read_text_file(arguments.text("--outages")), cluster_.get());
  std::ranges::move(seeded_failures(arguments, *cluster_, trace_),
                    std::back_inserter(options_.outages));
}

Policy ReplayInputs::policy(const std::string& name) const {
  Warnings warnings;
  Policy result = load_policy(name, warnings);
  warn(warnings);
  located({name}, "", [&] { check_policy_nodes(result, *cluster_); });
  result.queueing = queueing_;
  return result;
}

Outcome ReplayInputs::inspect(const Policy& policy, Time at,
                              std::function<void(const Waiter&)> inspect) const {
  ReplayOptions options = options_;
  options.inspect_at = at;
  options.inspect = std::move(inspect);
  return replay(cluster_, trace_, policy, options);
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
