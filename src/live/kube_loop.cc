#include "live/kube_loop.h"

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

// A pod cannot be moved or resized: its owner makes a new one, which is a new job here.
Policy for_pods(Policy policy) {
  policy.resizing = false;
  policy.preemption.defragment = false;
  return policy;
}

}  // namespace

KubeLoop::KubeLoop(HttpEndpoint server, std::shared_ptr<const Cluster> described, Policy policy)
    : http_(std::move(server)),
      nodes_(std::move(described)),
      scheduler_(std::make_shared<const Cluster>(), for_pods(std::move(policy))),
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

void KubeLoop::plan_maintenance(MaintenancePlanned window) {
  scheduler_.apply(wall_time(), std::move(window));
}

void KubeLoop::run(const std::function<bool()>& stop) {
  while (!stop()) {
    node_watch_.tick();
    pod_watch_.tick();
    if (node_watch_.is_current() && pod_watch_.is_current()) {
      decide();
      publish_reasons();
    }
    run_tasks();
    actions_.tick();
    conditions_.tick();
    http_.poll(250ms);
  }
  // Stopping between two bindings would leave half a gang.
  for (const Time deadline = wall_time() + 20s; actions_.is_busy() && wall_time() < deadline;) {
    actions_.tick();
    http_.poll(100ms);
  }
}

void KubeLoop::decide() {
  const Time now = wall_time();
  if (now >= retry_refused_at_) {
    retry_refused_at_ = kNever;
    pods_.retry_refused();
  }
  do {
    std::vector<Event> events = pods_.flush();
    if (events.empty() && now < wake_up_) return;
    for (Event& event : events) scheduler_.apply(now, std::move(event));
    if (!std::exchange(announced_, true)) {
      const Topology topology(nodes_.cluster());
      log_line(fmt::format("scheduling on {} with {}, in {}", counted(nodes_.present(), "node"),
                           counted(nodes_.cluster().gpus(), "GPU"),
                           counted(topology.tier(0).size(), "tier-0 domain")));
    }
    for (const Decision& decision : scheduler_.decide(now)) {
      std::visit([this](const auto& decided) { carry_out(decided); }, decision);
    }
    wake_up_ = scheduler_.next_wake_up();
  } while (pods_.has_changes());
}

void KubeLoop::carry_out(const Start& start) {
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

// Nodes may yet come, so the pods go on waiting, and `publish_reasons` says why.
void KubeLoop::carry_out(const Refuse& /*refusal*/) {}

void KubeLoop::carry_out(const Preempt& preemption) { evict(preemption.id, preemption.reason); }

void KubeLoop::carry_out(const Expire& expiry) {
  evict(expiry.id, "it has reached its queue's run-time limit");
}

void KubeLoop::carry_out(const Resize& /*resize*/) { broken_invariant("pods are never resized"); }

void KubeLoop::evict(JobId job, const std::string& reason) {
  log_line(fmt::format("evicting {}: {}", quote(pods_.name_of(job)), reason));
  for (const KubePod* pod : pods_.pods_of(job)) {
    actions_.add({.what = "evict " + pod->full_name(),
                  .request = eviction_request(*pod),
                  .wanted = [this, uid = pod->uid, until = wall_time() + 10min] {
                    return pods_.holds_room(uid) && wall_time() < until;
                  }});
  }
}

Explanation KubeLoop::explain(const WaitingGang& gang) {
  return gang.job ? scheduler_.explain(*gang.job, wall_time()) : Explanation{gang.obstacle};
}

void KubeLoop::publish_reasons() {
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

void KubeLoop::post(std::function<void()> task) {
  const std::scoped_lock lock(tasks_mutex_);
  tasks_.push_back(std::move(task));
  http_.wake();
}

void KubeLoop::run_tasks() {
  std::unique_lock lock(tasks_mutex_);
  const auto tasks = std::exchange(tasks_, {});
  lock.unlock();
  for (const auto& task : tasks) task();
}

Status KubeLoop::status() const {
  return {.current = node_watch_.is_current() && pod_watch_.is_current(),
          .nodes = nodes_.present(),
          .gpus = nodes_.cluster().gpus(),
          .running_jobs = pods_.running_jobs(),
          .waiting_jobs = pods_.waiting_gangs(),
          .pods_bound = pods_bound_};
}

std::vector<WaitingJob> KubeLoop::waiting_jobs(
    const std::function<bool(const std::string&)>& wanted, int most) {
  std::vector<WaitingJob> jobs;
  for (const WaitingGang& gang : pods_.waiting()) {
    WaitingJob job{.name = gang.name};
    for (const KubePod* pod : gang.pods) job.pods.push_back(pod->full_name());
    if (count_of(jobs) == most || !(wanted(job.name) || std::ranges::any_of(job.pods, wanted)))
      continue;
    std::ranges::sort(job.pods, NaturalOrder());
    if (gang.job) job.queue = scheduler_.queue_of(*gang.job);
    const Explanation why = explain(gang);
    job.reason = why.reason;
    if (why.estimated_start < kNever)
      job.starts_in = std::max(why.estimated_start - wall_time(), Duration::zero());
    jobs.push_back(std::move(job));
  }
  return jobs;
}

}  // namespace wattle
