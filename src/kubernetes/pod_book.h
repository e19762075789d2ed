#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kubernetes/gang_job.h"

namespace wattle {

struct Binding {
  const KubePod* pod;
  std::string node;
};

// A gang, or a pod on its own, that has pending pods.
struct WaitingGang {
  std::string name;
  std::vector<const KubePod*> pods;
  std::optional<JobId> job;  // without one, `obstacle` says why it is not in the queue
  std::string obstacle;
  std::string obstacle_code;
};

// Turns every pod of a cluster into the core's events, and the core's starts into bindings.
// It does no I/O.
class PodBook {
 public:
  // `nodes` must outlive it.
  explicit PodBook(NodeDirectory& nodes) : nodes_(nodes) {}

  void update(KubePod pod);
  void remove(const std::string& uid);
  // The events for all that has changed, in the nodes too, since the last call.
  std::vector<Event> flush();
  [[nodiscard]] bool has_changes() const { return !changed_gangs_.empty(); }

  // The pods stay charged to their nodes from now, unless they leave or turn up elsewhere.
  std::vector<Binding> start(const Start& start);
  // Whether a pod still needs binding to this node. If the node has gone, the pod waits again.
  bool confirm_binding(const std::string& uid, const std::string& node);
  // The pod gives its room back, and its gang stays out of the queue until `retry_refused`.
  void refuse_binding(const std::string& uid, const std::string& cause);
  void retry_refused();
  [[nodiscard]] bool is_pending(const std::string& uid) const;

  [[nodiscard]] bool holds_room(const std::string& uid) const;
  // Those of a started job that still hold their room.
  [[nodiscard]] std::vector<const KubePod*> pods_of(JobId job) const;

  [[nodiscard]] const std::string& name_of(JobId job) const { return jobs_[job].gang; }
  [[nodiscard]] std::vector<WaitingGang> waiting() const;
  [[nodiscard]] int waiting_gangs() const { return count_of(waiting_gangs_); }
  [[nodiscard]] int running_jobs() const { return running_jobs_; }

 private:
  // What the core has been told that a pod holds.
  struct Charge {
    NodeId node;
    std::string node_name;
    std::optional<MemberEnded> member;  // otherwise it is charged as foreign
    Resources resources;
  };
  struct Pod {
    KubePod spec;
    std::optional<Charge> charge;

    [[nodiscard]] bool is_pending() const {
      return spec.ours && spec.node.empty() && !charge && !spec.finished && !spec.deleting &&
             !spec.gated;
    }
  };
  struct Gang {
    std::set<std::string> uids;
    std::optional<JobId> queued;
    std::string obstacle;
    std::string obstacle_code;
  };
  struct JobEntry {
    std::string gang;
    std::vector<std::string> uids;
    int members_left = 0;
  };

  void recharge(Pod& pod);
  void discharge(Pod& pod);
  void take_back(Pod& pod);
  void leave_gang(const KubePod& pod);
  void requeue(const std::string& key);
  void end_job(JobId id, bool completed);

  NodeDirectory& nodes_;
  std::map<std::string, Pod> pods_;
  std::map<std::string, Gang> gangs_;
  std::set<std::string> changed_gangs_;
  std::set<std::string> waiting_gangs_;
  std::map<std::string, std::string> refusals_;  // by uid
  IdVector<JobId, JobEntry> jobs_;
  std::vector<JobId> free_ids_;
  std::vector<Event> departures_;  // must reach the core before a change of nodes does
  std::vector<Event> arrivals_;    // and these after it
  int running_jobs_ = 0;
};

}  // namespace wattle
