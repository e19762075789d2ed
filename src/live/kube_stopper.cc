#include "live/kube_stopper.h"

#include <fmt/core.h>

#include "base/text.h"
#include "io/console.h"
#include "kubernetes/pod_writes.h"

namespace wattle {

using namespace std::chrono_literals;

bool KubeStopper::preempt(const std::vector<Preempt>& preemptions) {
  Budgets budgets(related_);
  std::map<std::string, std::string> objections;  // by gang, which may be several jobs
  bool is_blocked = core_.is_dry_run();
  for (const Preempt& preemption : preemptions) {
    const auto [entry, added] = objections.try_emplace(pods_.gang_of(preemption.id));
    if (added) entry->second = budgets.objection_to(pods_.placed(entry->first));
    is_blocked = is_blocked || !entry->second.empty();
  }
  for (const Preempt& preemption : preemptions) {
    const std::string& gang = pods_.gang_of(preemption.id);
    if (!is_blocked) {
      if (objections.erase(gang) > 0) stop(gang, preemption.reason, true);
      continue;
    }
    const std::string& objection = objections[gang];
    core_.apply(JobProtected{preemption.id, true});
    if (!objection.empty()) {
      log_line(fmt::format("sparing {}: {}", quote(gang), objection));
      protected_.insert(preemption.id);
    } else if (core_.is_dry_run()) {
      core_.report({"eviction", gang, preemption.reason});
    } else {
      core_.apply(JobProtected{preemption.id, false});
    }
  }
  return is_blocked && !preemptions.empty();
}

void KubeStopper::stop(const std::string& gang, const std::string& reason, bool requeues) {
  const GangMembers pods = pods_.placed(gang);
  if (pods.empty()) return;
  core_.report({"eviction", gang, reason});
  if (core_.is_dry_run()) return;
  const auto while_placed = [this, requeues](const KubePod& pod) {
    return [this, requeues, uid = pod.uid, until = core_.now() + 10min] {
      return core_.may_act() && !(requeues && core_.pause().preemption) && pods_.holds_room(uid) &&
             core_.now() < until;
    };
  };
  const KubePod& first = pods.front()->spec;
  writer_.add({.what = "note why " + first.full_name() + " stops",
               .request = event_request(first, "Preempted", reason, core_.now()),
               .wanted = while_placed(first),
               .on_refused = [](const std::string&) {}});
  if (const Reference owner = owner_to_suspend(pods, pods_); requeues && !owner.name.empty()) {
    writer_.add(
        {"suspend " + gang, suspend_request(first.space, owner, true), while_placed(first)});
    return;
  }
  for (const MarkedPod* pod : pods)
    writer_.add(
        {"evict " + pod->spec.full_name(), eviction_request(pod->spec), while_placed(pod->spec)});
}

void KubeStopper::tick() {
  if (core_.now() < due_) return;
  due_ = core_.now() + 1s;
  std::erase_if(expired_, [&](const std::string& gang) { return pods_.placed(gang).empty(); });
  std::erase_if(protected_, [&](JobId id) {
    const auto job = core_.jobs().find(id);
    if (job == core_.jobs().end() || !job->second.started) return true;
    if (!Budgets(related_).objection_to(pods_.placed(pods_.gang_of(id))).empty()) return false;
    core_.apply(JobProtected{id, false});
    return true;
  });
  if (!core_.may_act()) return;
  std::erase_if(expired_, [&](const std::string& gang) {
    if (!Budgets(related_).spend(pods_.placed(gang)).empty()) return false;
    stop(gang, "it has reached its queue's run-time limit", false);
    return true;
  });
  recover_partial_gangs();
  resume_owners();
}

// Its planned nodes get a tenth of the time, and any nodes the rest.
void KubeStopper::recover_partial_gangs() {
  std::erase_if(partial_since_,
                [&](const auto& entry) { return !pods_.partial_gangs().contains(entry.first); });
  std::vector<std::string> stuck;
  for (const std::string& gang : pods_.partial_gangs()) {
    Time& since = partial_since_.try_emplace(gang, core_.now()).first->second;
    if (core_.now() - since >= gang_timeout_ / 10) pods_.give_up_plan(gang);
    if (core_.now() - since < gang_timeout_ || core_.pause().preemption) continue;
    if (const std::string objection = Budgets(related_).objection_to(pods_.placed(gang));
        !objection.empty()) {
      stuck.push_back(fmt::format("{} ({})", gang, objection));
      continue;
    }
    since = core_.now();
    stop(gang, "the gang has not been whole for " + format_duration(gang_timeout_), true);
  }
  core_.alarms().set(
      "partial_gang",
      stuck.empty() ? "" : "these hold nodes and cannot be recovered: " + some_of(stuck));
}

// The mark is on the owner, so a successor resumes it as well.
void KubeStopper::resume_owners() {
  const std::int64_t changes = std::max(related_.changes(kJobs), related_.changes(kJobSets));
  if (std::exchange(owners_seen_, changes) != changes) suspended_ = suspended_owners(related_);
  std::erase_if(suspended_, [&](const auto& entry) {
    const auto& [space, owner] = entry;
    if (pods_.pods_of(space, owner) > 0) return false;
    writer_.add(
        {"resume " + owner.name, suspend_request(space, owner, false), [] { return true; }});
    return true;
  });
}

}  // namespace wattle
