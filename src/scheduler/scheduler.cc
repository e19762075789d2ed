#include "scheduler/scheduler.h"

#include <queue>

namespace wattle {

Scheduler::Scheduler(std::shared_ptr<const Cluster> cluster, Policy policy)
    : policy_(std::move(policy)), placer_(std::make_unique<Placer>(std::move(cluster))) {}

void Scheduler::apply(Time /*now*/, Event event) {
  std::visit([this](auto& happened) { handle(happened); }, event);
}

void Scheduler::handle(JobSubmitted& event) {
  Job& job = event.job;
  if (job.queue.empty()) {
    const bool brief = job.time_limit && *job.time_limit <= std::chrono::hours(1);
    job.queue = brief && job.demand->total_gpus() <= 2 * kMilli ? "interactive" : "batch";
  }
  Line& line = lines_[job.demand];
  if (!line.request) line.request = placer_->prepare(job.demand);
  placer_->observe(*line.request);
  if (line.request->variants.empty()) {
    decisions_.emplace_back(Refuse{event.id, placer_->why_not(*line.request)});
  }
  const Rank rank{policy_.priorities ? -job.priority : 0, event.submitted, arrivals_++, event.id};
  line.jobs.insert(rank);
  jobs_.grow_to(event.id) = {std::move(job), rank};
}

void Scheduler::handle(const JobEnded& event) {
  Entry entry = std::exchange(jobs_[event.id], {});
  if (entry.placement) {
    placer_->withdraw(*entry.placement);
    placer_->storage().cache(entry.job.demand->dataset, entry.placement->allocation.members);
    room_freed_ = true;
    return;
  }
  const auto line = lines_.find(entry.job.demand);
  line->second.jobs.erase(entry.rank);
  if (line->second.jobs.empty()) lines_.erase(line);
}

void Scheduler::handle(const MemberEnded& event) {
  Allocation& allocation = jobs_[event.id].placement->allocation;
  Member& member = allocation.members[event.member];
  placer_->ledger().release(member, allocation.need_of(member));
  if (allocation.needs.back() != Resources()) allocation.needs.emplace_back();
  member = {.node = member.node, .need = count_of(allocation.needs) - 1};
  room_freed_ = true;
}

void Scheduler::handle(const ForeignUse& event) {
  const int times = event.arrived ? 1 : -1;
  placer_->ledger().charge_foreign(event.node, event.held, times);
  if ((foreign_[{event.node, event.held}] += times) == 0) foreign_.erase({event.node, event.held});
  room_freed_ = room_freed_ || !event.arrived;
}

void Scheduler::handle(const NodeAvailability& event) {
  placer_->ledger().mark(event.node, kUnavailable, !event.available);
  if (event.available) {
    unavailable_.erase(event.node);
    room_freed_ = true;
  } else {
    unavailable_.insert(event.node);
  }
}

void Scheduler::handle(ClusterChanged& event) {
  placer_ = std::make_unique<Placer>(std::move(event.cluster));
  for (Entry& entry : jobs_) {
    if (!entry.placement) continue;
    entry.placement =
        placer_->assess(*placer_->prepare(entry.job.demand), entry.placement->allocation);
    placer_->commit(*entry.placement);
  }
  for (const auto& [use, times] : foreign_)
    placer_->ledger().charge_foreign(use.first, use.second, times);
  for (const NodeId node : unavailable_) placer_->ledger().mark(node, kUnavailable, true);
  for (auto& [demand, line] : lines_) line.request = placer_->prepare(demand);
  room_freed_ = true;
}

std::vector<Decision> Scheduler::decide(Time /*now*/) {
  using Head = std::pair<Rank, Line*>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  for (auto& [demand, line] : lines_) {
    line.blocked = line.blocked && !room_freed_;
    if (!line.request->variants.empty()) heads.emplace(*line.jobs.begin(), &line);
  }
  room_freed_ = false;
  while (!heads.empty()) {
    const JobId id = std::get<JobId>(heads.top().first);
    Line& line = *heads.top().second;
    heads.pop();
    Entry& entry = jobs_[id];
    if (!line.blocked) entry.placement = placer_->place(*line.request, {policy_.placement});
    if (!entry.placement) {
      line.blocked = true;
      if (!policy_.queueing) decisions_.emplace_back(Refuse{id, placer_->why_not(*line.request)});
      if (policy_.strict_order) break;
      continue;
    }
    placer_->commit(*entry.placement);
    decisions_.emplace_back(Start{id, entry.placement->allocation, entry.placement->speed});
    line.jobs.erase(line.jobs.begin());
    if (line.jobs.empty()) {
      lines_.erase(entry.job.demand);
    } else {
      heads.emplace(*line.jobs.begin(), &line);
    }
  }
  return std::exchange(decisions_, {});
}

std::string Scheduler::why_waiting(JobId id) {
  const Line& line = lines_.at(jobs_[id].job.demand);
  if (line.blocked || line.request->variants.empty()) return placer_->why_not(*line.request);
  return "an earlier job must start first";
}

}  // namespace wattle
