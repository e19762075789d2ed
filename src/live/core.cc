#include "live/core.h"

#include <fmt/core.h>

#include "base/text.h"
#include "io/clock.h"
#include "io/console.h"

namespace wattle {

Value pause_json(const Pause& pause) {
  return Value::map({{"preemption", pause.preemption},
                     {"caps", pause.caps},
                     {"all", pause.decisions},
                     {"released", pause.released}});
}

Core::Core(Policy policy, bool dry_run)
    : policy_(std::move(policy)),
      dry_run_(dry_run),
      scheduler_(cluster_, effective_policy()),
      now_(wall_time()) {}

void Core::advance() { now_ = clock_ ? clock_() : wall_time(); }

// A pod or a Slurm job cannot be moved or resized: its owner starts it again.
Policy Core::effective_policy() const {
  Policy policy = policy_;
  policy.queues.insert(policy.queues.begin(), {kOutsideQueue, 0, policy.queues.back().target_wait});
  policy.resizing = false;
  policy.preemption.defragment = false;
  policy.preemption.enabled = policy.preemption.enabled && !pause_.preemption;
  return policy;
}

void Core::set_policy(Policy policy) {
  policy_ = std::move(policy);
  ++policy_changes_;
  apply(PolicyChanged{std::make_shared<const Policy>(effective_policy())});
}

void Core::set_pause(Pause pause) {
  pause.released = pause.released && pause.decisions;
  if (std::exchange(pause_, pause).preemption != pause.preemption) set_policy(policy_);
}

void Core::apply(Event event) {
  for (Service* service : services_) service->applying(*this, event);
  follow(event);
  scheduler_.apply(now_, std::move(event));
  due_ = {};
}

void Core::follow(const Event& event) {
  if (const auto* submitted = std::get_if<JobSubmitted>(&event)) {
    jobs_[submitted->id] = {submitted->job, submitted->submitted};
  } else if (const auto* found = std::get_if<JobFound>(&event)) {
    jobs_[found->id] = {found->job, found->submitted, found->started, found->allocation};
  } else if (const auto* ended = std::get_if<JobEnded>(&event)) {
    jobs_.erase(ended->id);
  } else if (const auto* stopped = std::get_if<JobInterrupted>(&event)) {
    LiveJob& job = jobs_.at(stopped->id);
    job = {job.job, job.submitted};
  } else if (const auto* changed = std::get_if<ClusterChanged>(&event)) {
    cluster_ = changed->cluster;
  }
}

std::vector<Decision> Core::decide() {
  if (!in_charge_ || pause_.decisions || now_ < due_) return {};
  std::vector<Decision> decisions = scheduler_.decide(now_);
  due_ = scheduler_.next_wake_up();
  for (const Decision& decision : decisions) {
    if (const auto* start = std::get_if<Start>(&decision)) {
      LiveJob& job = jobs_.at(start->id);
      job = {job.job, job.submitted, now_, start->allocation, start->speed};
    }
  }
  for (Service* service : services_) service->decided(*this, decisions);
  return decisions;
}

void Core::report(const Action& action) {
  if (action.kind != "cap")
    log_line(fmt::format("{}{} {}: {}", dry_run_ ? "dry run: " : "", action.kind,
                         quote(action.subject), action.reason));
  for (Service* service : services_) service->acted(*this, action);
}

}  // namespace wattle
