#include "live/kube_driver.h"

#include <fmt/core.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "io/clock.h"
#include "io/console.h"
#include "kubernetes/pod_writes.h"

namespace wattle {
namespace {

using namespace std::chrono_literals;

constexpr int kActionsAtOnce = 64;
constexpr int kConditionsAtOnce = 4;
// Reasons change with every job that comes or goes, and each change is a write to the API server.
constexpr int kGangsExplainedAtOnce = 100;
constexpr int kConditionsInRound = 200;
constexpr auto kBetweenRounds = 2s;

}  // namespace

KubeDriver::KubeDriver(Core& core, HttpEndpoint server)
    : Driver(core),
      http_(std::move(server)),
      nodes_(core.wiring()),
      node_watch_(http_, "nodes",
                  {[this](const Value& node) {
                     nodes_.update(node["metadata"]["uid"].text(), read_node(node));
                   },
                   [this](const std::string& uid) { nodes_.remove(uid); }}),
      pod_watch_(http_, "pods",
                 {[this](const Value& pod) { pods_.update(read_pod(pod)); },
                  [this](const std::string& uid) { pods_.remove(uid); }}),
      actions_(http_, kActionsAtOnce),
      conditions_(http_, kConditionsAtOnce) {}

void KubeDriver::turn() {
  node_watch_.tick();
  pod_watch_.tick();
  core_.set_in_charge(status().current);
  if (core_.is_in_charge()) {
    decide();
    publish_reasons();
  }
  actions_.tick();
  conditions_.tick();
}

void KubeDriver::finish() {
  // Stopping between two bindings would leave half a gang.
  for (const Time deadline = wall_time() + 20s; actions_.is_busy() && wall_time() < deadline;) {
    actions_.tick();
    http_.poll(100ms);
  }
}

void KubeDriver::decide() {
  const Time now = wall_time();
  if (now >= retry_refused_at_) {
    retry_refused_at_ = kNever;
    pods_.retry_refused();
  }
  do {
    for (Event& event : pods_.flush()) core_.apply(std::move(event));
    if (!std::exchange(announced_, true)) {
      const Topology topology(nodes_.cluster());
      log_line(fmt::format("scheduling on {} with {}, in {}", counted(nodes_.present(), "node"),
                           counted(nodes_.cluster().gpus(), "GPU"),
                           counted(topology.tier(0).size(), "tier-0 domain")));
    }
    for (const Decision& decision : core_.decide()) {
      std::visit([this](const auto& decided) { carry_out(decided); }, decision);
    }

  } while (pods_.has_changes());
}

void KubeDriver::carry_out(const Start& start) {
  log_line(fmt::format(
      "starting {} on {}, at a predicted speed of {:.2f}", quote(pods_.name_of(start.id)),
      compress_hostlist(nodes_.cluster().names_of(start.allocation.nodes())), start.speed));
  for (const Binding& binding : pods_.start(start)) {
    actions_.add({.what = "bind " + binding.pod->full_name(),
                  .request = bind_request(*binding.pod, binding.node),
                  .wanted = [this, uid = binding.pod->uid,
                             node = binding.node] { return pods_.confirm_binding(uid, node); },
                  .on_done = [this] { ++pods_bound_; },
                  .on_refused =
                      [this, uid = binding.pod->uid](const std::string& cause) {
                        pods_.refuse_binding(uid, cause);
                        retry_refused_at_ = std::min(retry_refused_at_, wall_time() + 15s);
                      }});
  }
}

void KubeDriver::carry_out(const Preempt& preemption) { evict(preemption.id, preemption.reason); }

void KubeDriver::carry_out(const Expire& expiry) {
  evict(expiry.id, "it has reached its queue's run-time limit");
}

void KubeDriver::evict(JobId job, const std::string& reason) {
  log_line(fmt::format("evicting {}: {}", quote(pods_.name_of(job)), reason));
  for (const KubePod* pod : pods_.pods_of(job)) {
    actions_.add({.what = "evict " + pod->full_name(),
                  .request = eviction_request(*pod),
                  .wanted = [this, uid = pod->uid, until = wall_time() + 10min] {
                    return pods_.holds_room(uid) && wall_time() < until;
                  }});
  }
}

Explanation KubeDriver::explain(const WaitingGang& gang) {
  return gang.job ? core_.scheduler().explain(*gang.job, core_.now()) : Explanation{gang.obstacle};
}

void KubeDriver::publish_reasons() {
  if (wall_time() < next_reasons_ || conditions_.is_busy() || actions_.is_busy()) return;
  next_reasons_ = wall_time() + kBetweenRounds;
  int explained = 0;
  int written = 0;
  // Each round goes on from where the last one stopped.
  const std::string after = std::exchange(last_explained_, "");
  for (const WaitingGang& gang : pods_.waiting()) {
    if (gang.name <= after) continue;
    const Explanation why = explain(gang);
    const std::string& reason = why.reason;
    // Autoscalers buy nodes on "Unschedulable".
    const std::string code = !gang.job        ? gang.obstacle_code
                             : why.lacks_room ? "Unschedulable"
                                              : "Queued";
    for (const KubePod* pod : gang.pods) {
      if (pod->version.stated_reason == reason) continue;
      ++written;
      conditions_.add({.what = "say why " + pod->full_name() + " waits",
                       .request = waiting_request(*pod, code, reason),
                       .wanted = [this, uid = pod->uid] { return pods_.is_pending(uid); }});
    }
    if (++explained == kGangsExplainedAtOnce || written >= kConditionsInRound) {
      last_explained_ = gang.name;
      break;
    }
  }
}

Status KubeDriver::status() const {
  return {.current = node_watch_.is_current() && pod_watch_.is_current(),
          .nodes = nodes_.present(),

          .running_jobs = pods_.running_jobs(),
          .waiting_jobs = pods_.waiting_gangs(),
          .pods_bound = pods_bound_};
}

std::vector<WaitingJob> KubeDriver::waiting_jobs(const WantedJobs& wanted, int most) {
  std::vector<WaitingJob> jobs;
  for (const WaitingGang& gang : pods_.waiting()) {
    WaitingJob job{.name = gang.name};
    for (const KubePod* pod : gang.pods) job.pods.push_back(pod->full_name());
    if (count_of(jobs) == most || !(wanted(job.name) || std::ranges::any_of(job.pods, wanted)))
      continue;
    std::ranges::sort(job.pods, NaturalOrder());
    if (gang.job) job.queue = core_.scheduler().queue_of(*gang.job);
    const Explanation why = explain(gang);
    job.reason = why.reason;
    if (why.estimated_start < kNever)
      job.starts_in = std::max(why.estimated_start - wall_time(), Duration::zero());
    jobs.push_back(std::move(job));
  }
  return jobs;
}

}  // namespace wattle
