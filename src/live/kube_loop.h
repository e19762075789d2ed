#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "clients/kube_watch.h"
#include "clients/kube_writer.h"
#include "kubernetes/pod_book.h"
#include "live/status.h"
#include "scheduler/scheduler.h"
#include "scheduler/waiting_job.h"

namespace wattle {

// The one thread that owns the core while Wattle schedules a Kubernetes cluster.
class KubeLoop {
 public:
  // `described` is the cluster file, or null to read the wiring from labels.
  KubeLoop(HttpEndpoint server, std::shared_ptr<const Cluster> described, Policy policy);

  void plan_maintenance(MaintenancePlanned window);
  // Until `stop` says so, and then until the bindings under way are done. Throws ServiceError if
  // the API server cannot be used at the start.
  void run(const std::function<bool()>& stop);
  // Has the loop run `task` between two decisions. The only call that another thread may make.
  void post(std::function<void()> task);

  [[nodiscard]] Status status() const;
  // Those whose name, or one of whose pods' names, `wanted` accepts; at most `most`.
  std::vector<WaitingJob> waiting_jobs(const std::function<bool(const std::string&)>& wanted,
                                       int most);

 private:
  void decide();
  void carry_out(const Start& start);
  void carry_out(const Refuse& refusal);
  void carry_out(const Preempt& preemption);
  void carry_out(const Expire& expiry);
  static void carry_out(const Resize& resize);
  void evict(JobId job, const std::string& reason);
  Explanation explain(const WaitingGang& gang);
  void publish_reasons();
  void run_tasks();

  HttpClient http_;
  NodeDirectory nodes_;
  PodBook pods_{nodes_};
  Scheduler scheduler_;
  KubeWatch node_watch_;
  KubeWatch pod_watch_;
  KubeWriter actions_;  // bindings and evictions
  KubeWriter conditions_;
  std::int64_t pods_bound_ = 0;
  bool announced_ = false;
  Time wake_up_{};
  Time next_reasons_{};
  Time retry_refused_at_ = kNever;
  std::string last_explained_;
  std::mutex tasks_mutex_;
  std::deque<std::function<void()>> tasks_;
};

}  // namespace wattle
