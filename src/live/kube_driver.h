#pragma once

#include "clients/kube_watch.h"
#include "clients/kube_writer.h"
#include "kubernetes/pod_book.h"
#include "live/driver.h"

namespace wattle {

class KubeDriver : public Driver {
 public:
  KubeDriver(Core& core, HttpEndpoint server);

  void turn() override;
  void wait() override { http_.poll(std::chrono::milliseconds(250)); }
  void wake() override { http_.wake(); }
  void finish() override;
  [[nodiscard]] Status status() const override;
  std::vector<WaitingJob> waiting_jobs(const WantedJobs& wanted, int most) override;

 private:
  void decide();
  void carry_out(const Start& start);
  // A refused job waits, since nodes may yet come. Other decisions are the services'.
  static void carry_out(const auto& /*other*/) {}
  void carry_out(const Preempt& preemption);
  void carry_out(const Expire& expiry);

  void evict(JobId job, const std::string& reason);
  Explanation explain(const WaitingGang& gang);
  void publish_reasons();

  HttpClient http_;
  NodeDirectory nodes_;
  PodBook pods_{nodes_};

  KubeWatch node_watch_;
  KubeWatch pod_watch_;
  KubeWriter actions_;  // bindings and evictions
  KubeWriter conditions_;
  std::int64_t pods_bound_ = 0;
  bool announced_ = false;

  Time next_reasons_{};
  Time retry_refused_at_ = kNever;
  std::string last_explained_;
};

}  // namespace wattle
