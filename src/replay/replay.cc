#include "replay/replay.h"

#include <map>

#include "base/error.h"
#include "replay/world.h"
#include "scheduler/scheduler.h"

namespace wattle {
namespace {

std::shared_ptr<const Cluster> misjudged(const std::shared_ptr<const Cluster>& truth,
                                         double error) {
  if (error == 0) return truth;
  Cluster believed = *truth;
  const double factor = 1 + error;
  for (NodeType& type : believed.types) {
    type.nic_bandwidth *= factor;
    type.gpu.nvlink_bandwidth /= factor;
  }
  believed.tiers.clear();
  for (int index = 0; index < Topology(*truth).tiers(); ++index) {
    const Tier tier = truth->tier(index);
    believed.tiers.push_back({tier.latency / factor,
                              std::max(1 - (1 - tier.efficiency) / factor, 0.01),
                              std::max(tier.oversubscription / factor, 1.0)});
  }
  believed.storage_bandwidth *= factor;
  return std::make_shared<const Cluster>(std::move(believed));
}

class Replay {
 public:
  Replay(const std::shared_ptr<const Cluster>& cluster, const Trace& trace, const Policy& policy,
         const ReplayOptions& options)
      : trace_(trace),
        options_(options),
        one_at_a_time_(!policy.queueing),
        world_(cluster, options.slowdown),
        scheduler_(misjudged(cluster, options.model_error), policy),
        window_end_(trace.empty() || trace.back().submit == Time{} ? kNever : trace.back().submit),
        outcome_{.jobs = std::vector<JobOutcome>(trace.size()), .installed_gpus = cluster->gpus()} {
  }

  Outcome run() {
    while (finished_ < count_of(trace_)) {
      advance_to(std::min(next_arrival(), world_.next_end().first));
      while (world_.next_end().first == now_) complete(world_.next_end().second);
      while (next_arrival() == now_) {
        submit();
        if (one_at_a_time_) break;
      }
      for (Decision& decision : scheduler_.decide(now_)) {
        std::visit([this](auto& decided) { carry_out(decided); }, decision);
      }
      world_.settle(now_);
    }
    const double window = to_seconds(std::min(window_end_, now_));
    for (double* mean :
         {&outcome_.allocated_gpus, &outcome_.effective_gpus, &outcome_.stranded_gpus}) {
      *mean = window > 0 ? *mean / window : 0;
    }
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] Time next_arrival() const {
    return arrived_ < count_of(trace_) ? trace_[arrived_].submit : kNever;
  }

  void advance_to(Time time) {
    ensure(time < kNever, "a waiting job starts once the cluster is idle");
    const double seconds = to_seconds(std::min(time, window_end_) - std::min(now_, window_end_));
    outcome_.allocated_gpus += world_.allocated_gpus() * seconds;
    outcome_.effective_gpus += world_.effective_gpus() * seconds;
    outcome_.stranded_gpus += world_.stranded_gpus() * seconds;
    now_ = time;
  }

  // Ids are used again, so that the scheduler's memory follows the jobs in it and not the trace.
  void submit() {
    if (free_ids_.empty()) free_ids_.push_back(index_of_.add(0));
    const JobId id = free_ids_.back();
    free_ids_.pop_back();
    const int index = index_of_[id] = arrived_++;
    scheduler_.apply(now_, JobSubmitted{id, trace_[index].job, now_});

    const auto [queue, added] = queues_.try_emplace(scheduler_.queue_of(id), count_of(queues_));
    if (added) outcome_.queues.push_back(queue->first);
    outcome_.jobs[index].queue = queue->second;
  }

  void carry_out(Start& start) {
    const TraceJob& job = trace_[index_of_[start.id]];
    JobOutcome& outcome = outcome_.jobs[index_of_[start.id]];
    outcome.first_start = std::min(outcome.first_start, now_);
    const std::vector<NodeId> nodes = start.allocation.nodes();
    outcome.nodes = count_of(nodes);
    outcome.leaves = world_.topology().domains_spanned(tier_level(0), nodes);
    outcome.spines = world_.topology().domains_spanned(tier_level(1), nodes);
    world_.start(start.id, job.job.demand, std::move(start.allocation), job.duration, now_);
  }

  void carry_out(const Refuse& refusal) {
    const auto [entry, added] = reasons_.try_emplace(refusal.reason, count_of(reasons_));
    if (added)
      outcome_.rejections.push_back({refusal.reason, trace_[index_of_[refusal.id]].job.name});
    ++outcome_.rejections[entry->second].jobs;
    finish(refusal.id, false);
  }

  void complete(JobId id) {
    const World::Stopped run = world_.stop(id, now_);
    JobOutcome& outcome = outcome_.jobs[index_of_[id]];
    outcome.end = outcome_.last_end = now_;
    outcome.running += now_ - run.started;
    if (options_.on_run) {
      options_.on_run(
          {trace_[index_of_[id]].job, run.allocation, run.started, now_, RunRecord::kCompleted});
    }
    finish(id, true);
  }

  void finish(JobId id, bool completed) {
    scheduler_.apply(now_, JobEnded{id, completed});
    free_ids_.push_back(id);
    constexpr int kProgressEvery = 1024;
    if (++finished_ % kProgressEvery == 0 && options_.on_progress) {
      options_.on_progress(ratio(finished_, count_of(trace_)));
    }
  }

  const Trace& trace_;
  const ReplayOptions& options_;
  bool one_at_a_time_;
  World world_;
  Scheduler scheduler_;
  Time window_end_;
  Outcome outcome_;
  Time now_{};
  int arrived_ = 0;
  int finished_ = 0;
  IdVector<JobId, int> index_of_;
  std::vector<JobId> free_ids_;
  std::map<std::string, int> queues_;
  std::map<std::string, int> reasons_;
};

}  // namespace

Outcome replay(const std::shared_ptr<const Cluster>& cluster, const Trace& trace,
               const Policy& policy, const ReplayOptions& options) {
  return Replay(cluster, trace, policy, options).run();
}

}  // namespace wattle
