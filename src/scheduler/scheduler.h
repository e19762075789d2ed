#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "placement/placer.h"
#include "scheduler/events.h"
#include "scheduler/policy.h"

namespace wattle {

// Decides who runs where. It has no clock, thread or I/O: a driver applies what happened, and then
// asks for decisions. Equal events give equal decisions.
class Scheduler {
 public:
  Scheduler(std::shared_ptr<const Cluster> cluster, Policy policy);

  void apply(Time now, Event event);
  std::vector<Decision> decide(Time now);

  // Why a waiting job has not started. Changes no later decision.
  std::string why_waiting(JobId id);
  [[nodiscard]] const std::string& queue_of(JobId id) const { return jobs_[id].job.queue; }

 private:
  using Rank = std::tuple<int, Time, std::int64_t, JobId>;
  struct Entry {
    Job job;
    Rank rank;
    std::optional<Placement> placement;
  };
  // Waiting jobs with one demand, so that one failed fit answers for all.
  struct Line {
    SharedRequest request;
    std::set<Rank> jobs;
    bool blocked = false;
  };

  void handle(JobSubmitted& event);
  void handle(const JobEnded& event);
  void handle(const MemberEnded& event);
  void handle(const ForeignUse& event);
  void handle(const NodeAvailability& event);
  void handle(ClusterChanged& event);

  Policy policy_;
  std::unique_ptr<Placer> placer_;
  IdVector<JobId, Entry> jobs_;
  std::map<SharedDemand, Line, ByDemand> lines_;
  std::map<std::pair<NodeId, Resources>, int> foreign_;
  std::set<NodeId> unavailable_;
  std::vector<Decision> decisions_;
  std::int64_t arrivals_ = 0;
  bool room_freed_ = false;
};

}  // namespace wattle
