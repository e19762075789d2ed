#include "kubernetes/pod_book.h"

#include <algorithm>

namespace wattle {

void PodBook::update(KubePod pod) {
  Pod& entry = pods_[pod.uid];
  entry.spec.version = pod.version;
  if (entry.spec == pod) return;
  if (pod.checkpointed && pod.checkpointed != entry.spec.checkpointed && entry.charge &&
      entry.charge->member) {
    departures_.emplace_back(Checkpointed{entry.charge->member->id, *pod.checkpointed});
  }
  leave_gang(entry.spec);
  entry.spec = std::move(pod);
  if (entry.spec.ours) {
    gangs_[gang_key(entry.spec)].uids.insert(entry.spec.uid);
    changed_gangs_.insert(gang_key(entry.spec));
  }
  recharge(entry);
}

void PodBook::remove(const std::string& uid) {
  auto entry = pods_.extract(uid);
  if (!entry) return;
  leave_gang(entry.mapped().spec);
  discharge(entry.mapped());
}

void PodBook::leave_gang(const KubePod& pod) {
  if (!pod.ours) return;
  gangs_[gang_key(pod)].uids.erase(pod.uid);
  changed_gangs_.insert(gang_key(pod));
}

void PodBook::recharge(Pod& pod) {
  const KubePod& spec = pod.spec;
  const Resources resources = nodes_.resources_of(spec.requests);
  if (pod.charge) {
    const bool stays = spec.node.empty() ? !spec.deleting : spec.node == pod.charge->node_name;
    if (stays && !spec.finished && resources == pod.charge->resources) return;
    discharge(pod);
  }
  if (spec.node.empty() || spec.finished) return;
  pod.charge = {nodes_.hold(spec.node), spec.node, std::nullopt, resources};
  arrivals_.emplace_back(ForeignUse{pod.charge->node, resources, true});
}

void PodBook::discharge(Pod& pod) {
  const std::optional<Charge> charge = std::exchange(pod.charge, std::nullopt);
  if (!charge) return;
  nodes_.let_go(charge->node);
  if (!charge->member) {
    arrivals_.emplace_back(ForeignUse{charge->node, charge->resources, false});
  } else if (const JobId id = charge->member->id; --jobs_[id].members_left > 0) {
    departures_.emplace_back(*charge->member);
  } else {
    --running_jobs_;
    end_job(id, !pod.spec.node.empty());
  }
}

void PodBook::end_job(JobId id, bool completed) {
  departures_.emplace_back(JobEnded{id, completed});
  free_ids_.push_back(id);
}

// Whatever has changed, the gang's waiting job is made again. It keeps its place by its age.
void PodBook::requeue(const std::string& key) {
  Gang& gang = gangs_[key];
  GangPods pods;
  for (const std::string& uid : gang.uids) {
    const Pod& pod = pods_.at(uid);
    if (pod.is_pending()) pods.pending.push_back(&pod.spec);
    if (pod.spec.succeeded) ++pods.succeeded;
    if (pod.charge && !pod.spec.deleting) {
      pods.placed.push_back(&pod.spec);
      pods.placed_on.push_back(pod.charge->node);
    }
  }
  if (pods.pending.empty()) {
    waiting_gangs_.erase(key);
    if (gang.uids.empty()) gangs_.erase(key);
    return;
  }
  waiting_gangs_.insert(key);
  const auto refused = std::ranges::find_if(
      pods.pending, [&](const KubePod* pod) { return refusals_.contains(pod->uid); });
  GangJob made = refused == pods.pending.end()
                     ? make_gang_job(std::move(pods), nodes_)
                     : GangJob{refusals_.at((*refused)->uid), "BindingRefused"};
  gang.obstacle = made.obstacle;
  gang.obstacle_code = made.obstacle_code;
  if (!made.obstacle.empty()) return;

  if (free_ids_.empty()) free_ids_.push_back(jobs_.add({}));
  const JobId id = free_ids_.back();
  free_ids_.pop_back();
  gang.queued = id;
  jobs_[id] = {key, std::move(made.uids)};
  arrivals_.emplace_back(JobSubmitted{id, std::move(made.job), made.submitted});
}

std::vector<Event> PodBook::flush() {
  std::vector<Event> node_events;
  if (nodes_.flush(node_events))
    changed_gangs_.insert(waiting_gangs_.begin(), waiting_gangs_.end());
  const std::set<std::string> changed = std::exchange(changed_gangs_, {});
  for (const std::string& key : changed) {
    if (const auto queued = std::exchange(gangs_[key].queued, std::nullopt))
      end_job(*queued, false);
  }
  for (const std::string& key : changed) requeue(key);

  std::vector<Event> events = std::exchange(departures_, {});
  for (auto* later : {&node_events, &arrivals_}) {
    std::ranges::move(*later, std::back_inserter(events));
    later->clear();
  }
  return events;
}

std::vector<Binding> PodBook::start(const Start& start) {
  JobEntry& job = jobs_[start.id];
  gangs_[job.gang].queued.reset();
  changed_gangs_.insert(job.gang);
  job.members_left = count_of(job.uids);
  ++running_jobs_;
  std::vector<Binding> bindings;
  for (int rank = 0; rank < count_of(job.uids); ++rank) {
    Pod& pod = pods_.at(job.uids[rank]);
    const std::string& node = nodes_.cluster().nodes[start.allocation.members[rank].node].name;
    pod.charge = {nodes_.hold(node), node, MemberEnded{start.id, rank},
                  nodes_.resources_of(pod.spec.requests)};
    bindings.push_back({&pod.spec, node});
  }
  return bindings;
}

bool PodBook::confirm_binding(const std::string& uid, const std::string& node) {
  const auto found = pods_.find(uid);
  if (found == pods_.end()) return false;
  Pod& pod = found->second;
  if (!pod.spec.node.empty() || !pod.charge || pod.charge->node_name != node) return false;
  if (nodes_.is_usable(pod.charge->node)) return true;
  take_back(pod);
  return false;
}

void PodBook::take_back(Pod& pod) {
  discharge(pod);
  changed_gangs_.insert(gang_key(pod.spec));
}

void PodBook::refuse_binding(const std::string& uid, const std::string& cause) {
  const auto found = pods_.find(uid);
  if (found == pods_.end() || !found->second.spec.node.empty()) return;
  refusals_[uid] =
      "the API server refused to bind " + found->second.spec.full_name() + ": " + cause;
  take_back(found->second);
}

void PodBook::retry_refused() {
  for (const auto& [uid, cause] : std::exchange(refusals_, {})) {
    if (const auto pod = pods_.find(uid); pod != pods_.end())
      changed_gangs_.insert(gang_key(pod->second.spec));
  }
}

bool PodBook::is_pending(const std::string& uid) const {
  const auto found = pods_.find(uid);
  return found != pods_.end() && found->second.is_pending();
}

bool PodBook::holds_room(const std::string& uid) const {
  const auto found = pods_.find(uid);
  return found != pods_.end() && found->second.charge;
}

std::vector<const KubePod*> PodBook::pods_of(JobId job) const {
  std::vector<const KubePod*> pods;
  for (const std::string& uid : jobs_[job].uids) {
    if (holds_room(uid)) pods.push_back(&pods_.at(uid).spec);
  }
  return pods;
}

std::vector<WaitingGang> PodBook::waiting() const {
  std::vector<WaitingGang> result;
  for (const std::string& key : waiting_gangs_) {
    const Gang& gang = gangs_.at(key);
    result.push_back({key, {}, gang.queued, gang.obstacle, gang.obstacle_code});
    for (const std::string& uid : gang.uids) {
      if (is_pending(uid)) result.back().pods.push_back(&pods_.at(uid).spec);
    }
  }
  return result;
}

}  // namespace wattle
