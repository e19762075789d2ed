#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "discovery/faults.h"
#include "live/job_journal.h"
#include "live/power_service.h"
#include "replay/outcome.h"

namespace wattle {

// One node now. A figure that no source has given lately is absent.
struct NodeView {
  MilliGpus own = 0;      // held by Wattle's jobs
  MilliGpus foreign = 0;  // ... and by others'
  JobId largest;          // of its jobs
  MilliGpus largest_gpus = 0;
  bool is_out = false;
  Figure utilization;  // the mean of its GPUs
  Figure memory;       // likewise, as a share
  Figure celsius;      // of the hottest
  Figure network;
  Figure storage;
};

// The headline figures at one moment.
struct Survey {
  struct Times {
    int jobs = 0;
    Distribution seconds;
  };
  Time at{};
  int gpus = 0;
  // They add up to `gpus`. A loss that cannot be known here is left out.
  std::vector<std::pair<std::string, double>> accounts;
  double fragmentation = 0;
  Times wait;
  Times completion;
  int preemptions = 0;  // in the last hour
  std::map<std::string, int> waiting;
  double idle_allocated_gpus = 0;
  Watts watts = 0;
  Figure utilization;
  Figure memory;
  Figure celsius;
  Figure network;
  Figure storage;
};

// Keeps what the dashboard and the metrics show of the cluster as a whole.
class Observatory : public Service {
 public:
  // Both must outlive it.
  Observatory(JobJournal& journal, const PowerService& power) : journal_(journal), power_(power) {}

  void tick(Core& core) override;
  void applying(const Core& core, const Event& event) override;
  void add_metrics(const Core& core, std::vector<Metric>& metrics) const override;

  // Without this, jobs are taken to run at the speed that was predicted at their start.
  void measure_with(std::function<Slowdown()> slowdown) { slowdown_ = std::move(slowdown); }

  [[nodiscard]] IdVector<NodeId, NodeView> nodes(const Core& core) const;
  [[nodiscard]] Survey survey(const Core& core) const;
  [[nodiscard]] const std::deque<Survey>& history() const { return history_; }
  [[nodiscard]] const std::vector<Remark>& faults(const Core& core) const;
  // Another for each change of the cluster, in this process or the next.
  [[nodiscard]] std::int64_t layout_version() const { return layout_version_; }
  [[nodiscard]] JobJournal& journal() const { return journal_; }
  [[nodiscard]] const PowerService& power() const { return power_; }

 private:
  void add_readings(const Core& core, IdVector<NodeId, NodeView>& views) const;
  void count_gpus(const Core& core, const IdVector<NodeId, NodeView>& views, Survey& survey) const;
  void count_power(const Core& core, Survey& survey) const;

  JobJournal& journal_;
  const PowerService& power_;
  std::function<Slowdown()> slowdown_;
  std::map<NodeId, MilliGpus> foreign_;
  std::set<NodeId> unavailable_;
  std::set<NodeId> unfit_;
  std::map<std::string, NodeId> ids_;
  std::deque<Survey> history_;
  bool had_fit_nodes_ = false;
  Time next_survey_{};  // on the wall clock
  std::int64_t layout_version_ = 0;
  mutable std::optional<std::vector<Remark>> faults_;
  mutable std::shared_ptr<const Cluster> checked_wiring_;
};

}  // namespace wattle
