#pragma once

#include <map>

#include "clients/kube_writer.h"
#include "kubernetes/pod_book.h"
#include "live/driver.h"

namespace wattle {

// Says why pods wait: in their conditions, in Events, and when asked.
class KubeReasons {
 public:
  // All must outlive it.
  KubeReasons(Core& core, const PodBook& pods, HttpClient& http);

  // `may_write` is false while more urgent writes are under way.
  void tick(bool may_write);
  std::vector<WaitingJob> waiting_jobs(const WantedJobs& wanted, int most);

 private:
  Explanation explain(const WaitingGang& gang);
  // Returns how many writes that takes.
  int publish(const WaitingGang& gang);

  Core& core_;
  const PodBook& pods_;
  KubeWriter writer_;
  Time due_{};
  std::string last_explained_;
  std::map<std::string, Time> last_events_;  // by gang
};

}  // namespace wattle
