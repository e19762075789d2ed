#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/job_power.h"
#include "model/power_tree.h"
#include "placement/room.h"

namespace wattle {

// What a job must find room for before it starts.
enum class PowerCount : std::uint8_t {
  kNothing,
  kRated,     // its share of its nodes' rated power
  kDraw,      // all that it is expected to draw, since nothing will cap it
  kLeastCaps  // what it draws at the lowest caps; beyond that, jobs slow each other
};

// Whole numbers, so that taking one off undoes adding it exactly.
struct PowerLoad {
  Watts firm = 0;  // what it needs to start
  Watts cpu = 0;
  Watts span = 0;  // what its GPUs would draw above idle
  double milli_gpus = 0;

  void add(const PowerLoad& other, double times = 1) {
    firm += times * other.firm;
    cpu += times * other.cpu;
    span += times * other.span;
    milli_gpus += times * other.milli_gpus;
  }
};

// What one job adds to each domain and node that it is in. Empty if power is not counted.
struct PowerCharge {
  std::vector<std::pair<int, PowerLoad>> domains;
  std::vector<std::pair<NodeId, Watts>> firm_by_node;
  const PowerCurve* curve = nullptr;
};

// What adding a load would do.
struct PowerEffect {
  double level = 1;  // that its GPUs would get; above 1 with watts to spare
  double harm = 0;   // the effective GPUs that its neighbours would lose
};

// The expected load on every power domain, against its budget.
class PowerLedger {
 public:
  // `cluster` must outlive it. `margin` is the share of each feed's limit that stays unused.
  PowerLedger(const Cluster& cluster, PowerCount count, double margin);

  [[nodiscard]] bool counts() const { return tree_ && tree_->size() > 0; }
  // The rest but `add` and `remove` require that it counts.
  [[nodiscard]] const PowerTree& tree() const { return *tree_; }

  // What the domain's own nodes may draw, after any margin. An unknown name is ignored.
  void set_budget(const std::string& domain, Watts budget);

  [[nodiscard]] PowerCharge charge_for(const JobPower& power) const;
  void add(const PowerCharge& charge) { change(charge, 1); }
  void remove(const PowerCharge& charge) { change(charge, -1); }

  // Keeps watts for a job from all searches that `mark` bars. An empty charge ends that.
  void promise(JobId job, Marks mark, const PowerCharge& charge);
  // The watts that such a search must leave in each domain.
  using Promised = std::map<int, Watts>;
  [[nodiscard]] Promised promised(Marks barred) const;

  // Negative if the domain is short.
  [[nodiscard]] Watts firm_room(int domain, const Promised& promised) const;
  // A domain that has no room for the charge; -1 if all have.
  [[nodiscard]] int short_domain(const PowerCharge& charge, const Promised& promised) const;
  [[nodiscard]] PowerEffect effect(int domain, const PowerLoad& more) const;
  [[nodiscard]] PowerEffect effect(const PowerCharge& charge) const;

 private:
  struct Promise {
    Marks mark = 0;
    std::vector<std::pair<NodeId, Watts>> firm_by_node;
  };
  void change(const PowerCharge& charge, int sign);
  [[nodiscard]] PowerLoad load_of(const JobPower& power, const NodeDraw& on) const;

  PowerCount count_;
  std::optional<PowerTree> tree_;
  std::vector<Watts> room_;  // each domain's budget, less what it draws idle
  std::vector<PowerLoad> loads_;
  IdVector<NodeId, Watts> firm_by_node_;
  std::map<JobId, Promise> promises_;
};

}  // namespace wattle
