#include "live/job_journal.h"

#include "base/hostlist.h"
#include "base/text.h"

namespace wattle {
namespace {

constexpr std::size_t kMostEndedJobs = 5'000;
constexpr std::size_t kMostStoryEntries = 50;
constexpr std::size_t kMostRecentTimes = 20'000;

void tell(JobStory& story, Time at, const char* kind, std::string detail = "") {
  // The submission stays.
  if (story.entries.size() == kMostStoryEntries) story.entries.erase(story.entries.begin() + 1);
  story.entries.push_back({at, kind, std::move(detail)});
  story.explained.reset();
}

}  // namespace

Explanation why_it_waits(Core& core, JobId id) {
  return core.pause().decisions ? Explanation{"the operator has paused all decisions"}
                                : core.scheduler().explain(id, core.now());
}

void RecentTimes::add(Time now, Duration duration) {
  if (times_.size() == kMostRecentTimes) times_.pop_front();
  times_.emplace_back(now, to_seconds(duration));
  total_seconds += to_seconds(duration);
  ++total_count;
}

std::vector<double> RecentTimes::at(Time now) const {
  std::vector<double> seconds;
  for (const auto& [time, value] : times_) {
    if (now - time <= std::chrono::hours(1)) seconds.push_back(value);
  }
  return seconds;
}

void JobJournal::applying(const Core& core, const Event& event) {
  if (const auto* submitted = std::get_if<JobSubmitted>(&event)) {
    arrive(submitted->id, submitted->submitted);
  } else if (const auto* found = std::get_if<JobFound>(&event)) {
    arrive(found->id, found->submitted);
    // Its wait was another scheduler's doing, and is not counted.
    stories_[found->id].first_start = found->started;
    start(core, found->id, found->allocation, found->started);
  } else if (const auto* stopped = std::get_if<JobInterrupted>(&event)) {
    interrupt(core, stopped->id);
  } else if (const auto* ended = std::get_if<JobEnded>(&event)) {
    end(core, *ended);
  }
}

void JobJournal::decided(const Core& core, const std::vector<Decision>& decisions) {
  file_arrivals(core);
  for (const Decision& decision : decisions) {
    if (const auto* started = std::get_if<Start>(&decision)) {
      start(core, started->id, started->allocation, core.now());
    } else if (const auto* preempt = std::get_if<Preempt>(&decision)) {
      tell(stories_[preempt->id], core.now(), "preempted", preempt->reason);
      tallies_.preemptions.add(core.now(), {});
    } else if (const auto* refusal = std::get_if<Refuse>(&decision)) {
      tell(stories_[refusal->id], core.now(), "refused", refusal->reason);
    } else if (const auto* expiry = std::get_if<Expire>(&decision)) {
      tell(stories_[expiry->id], core.now(), "expired", "it reached its queue's run-time limit");
    }
  }
}

void JobJournal::file_arrivals(const Core& core) {
  for (const JobId id : std::exchange(unfiled_, {})) {
    stories_[id].queue = core.scheduler().queue_of(id);
    if (!running_.contains(id)) count_waiting(stories_[id], 1);
  }
}

std::map<std::string, int> JobJournal::depths(const Core& core) const {
  std::map<std::string, int> depths;
  for (const QueuePolicy& queue : core.policy().queues) depths[queue.name] = 0;
  for (const auto& [name, jobs] : depths_) depths[depths.contains(name) ? name : "other"] += jobs;
  return depths;
}

void JobJournal::count_waiting(const JobStory& story, int change) {
  if (unfiled_.contains(story.id)) return;
  const int depth = depths_[story.queue] += change;
  if (depth == 0) depths_.erase(story.queue);
}

void JobJournal::arrive(JobId id, Time submitted) {
  tell(stories_.grow_to(id) = {.id = id, .number = arrivals_++}, submitted, "submitted");
  unfiled_.insert(id);
}

void JobJournal::start(const Core& core, JobId id, const Allocation& allocation, Time at) {
  JobStory& story = stories_[id];
  if (!story.first_start) {
    story.first_start = at;
    tallies_.waits.add(at, at - core.jobs().at(id).submitted);
  }
  std::vector<std::string> names = core.cluster().names_of(allocation.nodes());
  std::ranges::sort(names, NaturalOrder());
  tell(story, at, "started", "on " + compress_hostlist(names));
  if (running_.insert(id).second) count_waiting(story, -1);
}

void JobJournal::interrupt(const Core& core, JobId id) {
  const LiveJob& live = core.jobs().at(id);
  JobStory& story = stories_[id];
  Duration lost = core.now() - live.started.value_or(core.now());
  if (live.job.checkpoint) lost %= *live.job.checkpoint;
  tallies_.lost_gpu_seconds += to_seconds(lost) * from_milli(live.allocation.total_gpus());
  story.earlier_joules += live.joules;
  tell(story, core.now(), "interrupted", "it lost about " + format_duration(lost) + " of work");
  if (running_.erase(id) > 0) count_waiting(story, 1);
}

void JobJournal::end(const Core& core, const JobEnded& event) {
  const LiveJob& live = core.jobs().at(event.id);
  JobStory& story = stories_[event.id];
  const bool was_running = running_.erase(event.id) > 0;
  if (!was_running) count_waiting(story, -1);
  unfiled_.erase(event.id);
  const bool completed = event.completed && was_running;
  if (completed) tallies_.completions.add(core.now(), core.now() - live.submitted);
  tell(story, core.now(), completed ? "completed" : "ended");
  story.id = {};
  if (ended_.size() == kMostEndedJobs) ended_.pop_back();
  ended_.push_front({live, std::exchange(story, {}), core.now(), completed});
}

}  // namespace wattle
