#include "discovery/switch_groups.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/ids.h"
#include "discovery/disjoint_sets.h"

namespace wattle {
namespace {

// The members that each switch serves, and how many it shares with each other switch.
struct Overlaps {
  std::vector<int> served;
  std::vector<std::map<int, int>> shared;

  Overlaps(const std::vector<std::vector<int>>& switches_of, int switches)
      : served(switches), shared(switches) {
    // Members with the same cables count together, which keeps wide Clos tiers cheap.
    std::map<std::vector<int>, int> alike;
    for (const auto& cabled : switches_of) ++alike[cabled];
    for (const auto& [cabled, members] : alike) {
      for (const int a : cabled) {
        served[a] += members;
        for (const int b : cabled) {
          if (a != b) shared[a][b] += members;
        }
      }
    }
  }

  // Whether `wide` covers most of two smaller switches that have little in common.
  [[nodiscard]] bool is_umbrella(int wide) const {
    std::vector<int> covered;
    for (const auto& [other, count] : shared[wide]) {
      if (count >= 2 && 2 * count > served[other] && served[other] < served[wide])
        covered.push_back(other);
    }
    return std::ranges::any_of(covered, [&](int other) {
      const auto common = shared[covered[0]].find(other);
      const int count = common == shared[covered[0]].end() ? 0 : common->second;
      return other != covered[0] && 2 * count < std::min(served[other], served[covered[0]]);
    });
  }
};

}  // namespace

Grouping group_switches(const std::vector<std::vector<int>>& switches_of,
                        const std::vector<int>& subnet_of) {
  const int switches = count_of(subnet_of);
  const Overlaps overlaps(switches_of, switches);
  Grouping result;
  std::vector<bool> umbrella(switches);
  for (int at = 0; at < switches; ++at) {
    umbrella[at] = overlaps.is_umbrella(at);
    if (umbrella[at]) result.umbrellas.push_back(at);
  }

  DisjointSets sets(switches);
  std::vector<int> size(switches);
  for (int a = 0; a < switches; ++a) {
    for (const auto& [b, count] : overlaps.shared[a]) {
      const bool mostly_same = 2 * count > std::max(overlaps.served[a], overlaps.served[b]);
      if (mostly_same && umbrella[a] == umbrella[b] &&
          (count > 1 || subnet_of[a] == subnet_of[b])) {
        sets.unite(a, b);
      }
    }
  }
  for (int at = 0; at < switches; ++at) {
    size[sets.find(at)] = std::max(size[sets.find(at)], overlaps.served[at]);
  }

  std::map<int, SwitchGroup> groups;
  for (int member = 0; member < count_of(switches_of); ++member) {
    std::map<int, int> votes;
    for (const int at : switches_of[member]) ++votes[sets.find(at)];
    if (votes.empty()) continue;
    const auto winner = std::ranges::max_element(votes, {}, [&](const auto& vote) {
      return std::tuple(!umbrella[vote.first], vote.second, size[vote.first]);
    });
    groups[winner->first].members.push_back(member);
  }
  for (int at = 0; at < switches; ++at) {
    if (const auto group = groups.find(sets.find(at)); group != groups.end()) {
      group->second.switches.push_back(at);
    }
  }
  for (auto& [root, group] : groups) result.groups.push_back(std::move(group));
  return result;
}

}  // namespace wattle
