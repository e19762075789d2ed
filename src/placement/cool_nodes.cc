#include "placement/cool_nodes.h"

#include <cmath>
#include <queue>

#include "placement/placement.h"

namespace wattle {
namespace {

// A node with room, and what the members that fit there would add.
struct Candidate {
  NodeId node;
  int members = 0;
  PowerCharge charge;
};

std::vector<Candidate> candidates(const Ledger& ledger, const PowerLedger& power,
                                  const Demand& demand, const Variant& variant, Marks barred) {
  std::vector<const Part*> parts;
  for (const Part& part : variant.parts) parts.push_back(&part);
  std::ranges::stable_sort(parts, std::greater(),
                           [](const Part* part) { return part->shape->need.gpus; });
  std::vector<Candidate> found;
  for (const NodeId node : ledger.cluster().nodes.ids()) {
    for (const Part* part : parts) {
      const int members = std::min(part->shape->capacity(ledger, node, barred), part->members);
      if (members == 0) continue;
      const Resources& need = part->shape->need;
      Allocation here{{need}};
      GpuMask idle = need.is_share() ? ~GpuMask{0} : ledger.room(node).idle;
      for (int member = 0; member < members; ++member) {
        GpuMask gpus = 0;
        for (auto n = divide_up(need.gpus, kMilli); n > 0; --n, idle &= idle - 1)
          gpus |= idle & -idle;
        here.members.push_back({node, gpus});
      }
      found.push_back(
          {node, members, power.charge_for(expected_power(ledger.cluster(), demand, here))});
      break;
    }
  }
  return found;
}

// Takes nodes in order of what they cost, with the load of those taken before. No domain is
// charged for more than the whole job, so one that has room for that offers all its nodes.
class Ranking {
 public:
  Ranking(const PowerLedger& power, const Demand& demand, int members, Marks barred)
      : power_(power),
        promised_(power.promised(barred)),
        gpus_(from_milli(demand.total_gpus())),
        members_(members),
        taken_(power.tree().size()) {}

  // In effective GPUs, rounded so that equals are equal. Nothing if the watts are not there.
  [[nodiscard]] std::optional<double> cost(const Candidate& candidate) const {
    PowerEffect worst;
    for (const auto& [domain, load] : candidate.charge.domains) {
      const PowerLoad with = with_it(domain, candidate, load).load;
      if (load.firm > 0 && with.firm > power_.firm_room(domain, promised_)) return std::nullopt;
      const PowerEffect effect = power_.effect(domain, with);
      worst = {std::min(worst.level, effect.level), std::max(worst.harm, effect.harm)};
    }
    const double loss = gpus_ * (1 - candidate.charge.curve->speed(worst.level)) + worst.harm;
    return std::round(loss / kSpeedTie);
  }

  void take(const Candidate& candidate) {
    for (const auto& [domain, load] : candidate.charge.domains)
      taken_[domain] = with_it(domain, candidate, load);
  }

 private:
  struct Taken {
    int members = 0;
    PowerLoad load;
  };
  [[nodiscard]] Taken with_it(int domain, const Candidate& candidate, const PowerLoad& load) const {
    Taken taken = taken_[domain];
    const int more = std::min(candidate.members, members_ - taken.members);
    taken.members += more;
    taken.load.add(load, ratio(more, candidate.members));
    return taken;
  }

  const PowerLedger& power_;
  PowerLedger::Promised promised_;
  double gpus_;
  int members_;
  std::vector<Taken> taken_;
};

}  // namespace

std::vector<SharedNodeSet> cool_nodes(const Ledger& ledger, const PowerLedger& power,
                                      const Demand& demand, const Variant& variant, Marks barred,
                                      bool only_widest) {
  const std::vector<Candidate> all = candidates(ledger, power, demand, variant, barred);
  const int members = variant.members();
  Ranking ranking(power, demand, members, barred);
  using Entry = std::pair<double, int>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> cheapest;
  for (int index = 0; index < count_of(all); ++index) {
    if (const auto cost = ranking.cost(all[index])) cheapest.emplace(*cost, index);
  }

  constexpr int kMostNarrowSets = 3;
  std::vector<SharedNodeSet> sets;
  NodeSet nodes;
  int room = 0;
  int next_set_at = members;
  double dearest = 0;
  while (!cheapest.empty()) {
    const auto [known, index] = cheapest.top();
    cheapest.pop();
    const auto cost = ranking.cost(all[index]);
    if (!cost) continue;
    if (*cost > known) {
      cheapest.emplace(*cost, index);
      continue;
    }
    if (*cost > dearest && room >= next_set_at && !only_widest && sets.size() < kMostNarrowSets) {
      sets.push_back(std::make_shared<const NodeSet>(nodes));
      next_set_at = room + (room + 1) / 2;
    }
    dearest = std::max(dearest, *cost);
    ranking.take(all[index]);
    nodes.add(all[index].node);
    room += all[index].members;
  }
  if (room >= members) sets.push_back(std::make_shared<const NodeSet>(std::move(nodes)));
  return sets;
}

}  // namespace wattle
