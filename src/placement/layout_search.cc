#include "placement/layout_search.h"

#include <cmath>

#include "placement/placement.h"

namespace wattle {
namespace {

constexpr int kMostMembersToClimb = 12;
constexpr int kMostClimbingSteps = 400;
constexpr int kMostSpareNodes = 12;

class LayoutSearch {
 public:
  LayoutSearch(Vacancy& vacancy, const LayoutQuestion& question)
      : vacancy_(vacancy),
        question_(question),
        plan_(question.variant.plan),
        part_(question.variant.parts.front()),
        run_(part_.members / plan_.outer_degree) {}

  Nodes search(Nodes fewest) {
    ideal_ = question_.request.ideal[vacancy_.site.cluster.nodes[fewest.front()].type];
    best_ = {.nodes = std::move(fewest)};
    best_.score = score(best_.nodes);
    // Segments and spreads fix which ranks go together.
    if (part_.has_rules() || done()) return std::move(best_.nodes);
    const bool contended = is_contended();

    if (can_transpose()) consider(transposed(best_.nodes));
    try_grains(question_.bounds);
    const bool free_to_choose_tree =
        question_.bounds.scope.depth < 0 &&
        (!question_.required || question_.required->kind == Level::kTier);
    for (const DomainTree* tree : vacancy_.site.trees.by_nvlink()) {
      if (!free_to_choose_tree) break;
      try_nvlink({tree, question_.required ? tree->depth_of(*question_.required) : 0});
    }
    if (contended) try_quiet_uplinks();
    const bool has_choices = plan_.phases.size() > 1 || contended ||
                             !vacancy_.site.trees.by_nvlink().empty() ||
                             part_.shape->most_per_node > 1;
    if (has_choices && part_.members <= kMostMembersToClimb) climb();
    return std::move(best_.nodes);
  }

 private:
  struct Score {
    double efficiency = 0;
    double strain = 0;
  };
  struct Layout {
    Nodes nodes;
    Score score;
  };

  [[nodiscard]] bool done() const { return best_.score.efficiency >= ideal_ * (1 - kSpeedTie); }

  Score score(const Nodes& nodes) {
    members_.resize(nodes.size());
    for (std::size_t i = 0; i < nodes.size(); ++i) members_[i].node = nodes[i];
    vacancy_.site.network.profile(plan_, members_, profile_);
    return {vacancy_.load.efficiency(profile_), profile_.strain};
  }

  // Whether a shared uplink slows the layout scored last.
  [[nodiscard]] bool is_contended() const {
    for (int part = 0; part < count_of(profile_.parts); ++part) {
      const auto& own = profile_.parts[part];
      if (vacancy_.load.exposed_seconds(profile_, part) > own.seconds * own.exposed) return true;
    }
    return false;
  }

  // Layouts come in order of the domains that they span, so a tie goes to the earlier one.
  void consider(Nodes nodes) {
    if (nodes.empty()) return;
    const Score scored = score(nodes);
    if (scored.efficiency > best_.score.efficiency * (1 + kSpeedTie)) {
      best_ = {std::move(nodes), scored};
    }
  }

  [[nodiscard]] bool can_transpose() const {
    return plan_.outer_degree > 1 && run_ > plan_.coupled_members;
  }

  // Gives neighbouring nodes the ranks along the slowest axis: in Megatron's order, one pipeline.
  [[nodiscard]] Nodes transposed(const Nodes& nodes) const {
    Nodes ranked(nodes.size());
    const int block = plan_.coupled_members;
    for (int i = 0; i < count_of(nodes); ++i) {
      const int stage = i / block % plan_.outer_degree;
      const int replica = i / block / plan_.outer_degree;
      ranked[stage * run_ + replica * block + i % block] = nodes[i];
    }
    return ranked;
  }

  NodePicker picker(const DomainTree& tree) {
    return {vacancy_.ledger, vacancy_.fits.counts(part_.shape, tree, question_.barred),
            part_.shape->most_per_node == 1, vacancy_.mix.domain_worth()};
  }

  // Whether any nodes were found.
  bool try_packed(const Bounds& bounds, std::span<const Grain> grains, bool as_ranked,
                  bool across) {
    if (done()) return true;
    Nodes nodes = picker(*bounds.tree).packed(bounds, part_.members, grains);
    if (nodes.empty()) return false;
    if (across && can_transpose()) consider(transposed(nodes));
    if (as_ranked) consider(std::move(nodes));
    return true;
  }

  // The depths below the bounds whose domains have faster links inside than between them.
  static std::vector<int> fast_depths(const Bounds& bounds, int tiers, bool nvlink) {
    const DomainTree& tree = *bounds.tree;
    std::vector<int> depths;
    if (nvlink) depths.push_back(tree.depth_of({Level::kNvlink}));
    for (int tier = 0; tier < tiers; ++tier) depths.push_back(tree.depth_of(tier_level(tier)));
    std::ranges::sort(depths, std::greater());
    depths.erase(std::unique(depths.begin(), depths.end()), depths.end());
    std::erase_if(depths,
                  [&](int depth) { return depth <= std::max(bounds.widest, bounds.scope.depth); });
    return depths;
  }

  // Keeps tensor and expert groups in the smallest domains that can hold them, and then also whole
  // runs along either other axis.
  void try_grains(const Bounds& bounds, bool nvlink = false) {
    const std::vector<int> depths = fast_depths(bounds, vacancy_.site.topology.tiers(),
                                                nvlink || part_.shape->most_per_node > 1);
    std::vector<Grain> inner;
    for (const int depth : depths) {
      if (plan_.coupled_members == 1 || plan_.coupled_members == part_.members) break;
      inner = {{depth, plan_.coupled_members}};
      if (try_packed(bounds, inner, true, true)) break;
      inner.clear();
    }
    if (plan_.outer_degree == 1) return;
    for (const bool across : {true, false}) {
      const int block = across ? plan_.outer_degree * plan_.coupled_members : run_;
      if (block == part_.members || block == plan_.coupled_members) continue;
      for (const int depth : depths) {
        if (!inner.empty() && depth > inner.front().depth) continue;
        std::vector<Grain> grains{{depth, block}};
        grains.insert(grains.end(), inner.begin(), inner.end());
        if (try_packed(bounds, grains, !across, across)) break;
      }
    }
  }

  // A ring leaves an NVLink domain through the NICs of its GPUs there, so a domain with few of the
  // members can be the bottleneck. Tries ever more even splits.
  void try_nvlink(const Bounds& bounds) {
    Grain domains{.depth = bounds.tree->depth_of({Level::kNvlink})};
    try_packed(bounds, {&domains, 1}, true, true);
    try_grains(bounds, true);
    constexpr int kEnoughForAnyRing = 6;
    for (domains.least = 2; domains.least <= std::min(part_.members / 2, kEnoughForAnyRing);
         ++domains.least) {
      if (plan_.outer_degree > 1 || !try_packed(bounds, {&domains, 1}, true, false)) break;
    }
  }

  // Searches again without the domains whose uplinks other jobs load most.
  void try_quiet_uplinks() {
    const Site& site = vacancy_.site;
    const DomainTree& tree = *question_.bounds.tree;
    double fullest = 0;
    score(best_.nodes);
    for (const auto& flow : profile_.flows) {
      fullest = std::max(fullest, vacancy_.load.fullness(flow.uplink));
    }
    if (fullest == 0 || done()) return;

    const int depth = tree.depth_of(tier_level(0));
    FitCounts quiet = picker(tree).counts;
    for (int leaf = 0; leaf < tree.width(depth); ++leaf) {
      if (quiet[depth][leaf] == 0) continue;
      const IndexRange positions = tree.below({depth, leaf}, tree.node_depth());
      bool loud = false;
      for (int tier = 0; tier < site.topology.tiers(); ++tier) {
        const int uplink = site.network.uplink_of(
            tier, site.topology.tier(tier).domain_of[tree.node_at(positions.begin)]);
        loud = loud || (uplink >= 0 && vacancy_.load.fullness(uplink) > fullest / 2);
      }
      for (int at = positions.begin; loud && at < positions.end; ++at) {
        add_along_path(quiet, tree, at, -quiet.back()[at]);
      }
    }
    const Grain leaves{.depth = depth};
    const Nodes nodes = NodePicker{vacancy_.ledger, quiet, part_.shape->most_per_node == 1}.packed(
        question_.bounds, part_.members, {&leaves, 1});
    if (can_transpose()) consider(transposed(nodes));
    consider(nodes);
  }

  // Free nodes that the gang could move to: a few from each lowest domain, the nearest first.
  Nodes spare_nodes(const Nodes& used) {
    const DomainTree& tree = *question_.bounds.tree;
    const std::vector<int>& free = picker(tree).counts.back();
    const int highest = std::max(question_.bounds.widest, question_.bounds.scope.depth);
    Nodes spare;
    std::vector<int> seen;
    for (int depth = tree.node_depth() - 1; depth >= highest; --depth) {
      for (const NodeId node : used) {
        const IndexRange lowest = tree.below(tree.above(node, depth), tree.node_depth() - 1);
        for (int domain = lowest.begin; domain < lowest.end; ++domain) {
          if (count_of(spare) >= kMostSpareNodes || count_of(seen) > 8 * kMostSpareNodes)
            return spare;
          if (std::ranges::count(seen, domain) > 0) continue;
          seen.push_back(domain);
          const IndexRange positions = tree.children({tree.node_depth() - 1, domain});
          for (int at = positions.begin; at < positions.end; ++at) {
            if (free[at] <= std::ranges::count(used, tree.node_at(at))) continue;
            spare.push_back(tree.node_at(at));
            if (part_.shape->most_per_node == 1) break;
          }
        }
      }
    }
    return spare;
  }

  // Takes any single move or swap that helps. The slowest group sets the speed, so a step that
  // helps only the others still counts; the walk is kept only if it ends faster.
  void climb() {
    Layout at = best_;
    int steps = 0;
    const auto helps = [&] {
      ++steps;
      const Score scored = score(at.nodes);
      const double gain = scored.efficiency - at.score.efficiency;
      if (gain < -1e-12 || (gain < 1e-12 && scored.strain > at.score.strain - 1e-12)) return false;
      at.score = scored;
      return true;
    };
    const Topology& topology = vacancy_.site.topology;
    const auto alike = [&](NodeId a, NodeId b) {
      const auto& island = topology.nvlink().domain_of;
      return topology.common_tier(a, b) == 0 &&
             (island[a] == island[b] ||
              (part_.shape->most_per_node == 1 && vacancy_.site.trees.by_nvlink().empty()));
    };
    const auto step = [&] {
      const auto exchange = [&](NodeId& a, NodeId& b) {
        if (alike(a, b) || steps > kMostClimbingSteps) return false;
        std::swap(a, b);
        if (helps()) return true;
        std::swap(a, b);
        return false;
      };
      Nodes spare = spare_nodes(at.nodes);
      for (std::size_t i = 0; i < at.nodes.size(); ++i) {
        for (std::size_t j = 0; j < i; ++j) {
          if (exchange(at.nodes[i], at.nodes[j])) return true;
        }
        for (NodeId& node : spare) {
          if (exchange(at.nodes[i], node)) return true;
        }
      }
      return false;
    };
    while (!done() && step()) consider(at.nodes);
  }

  Vacancy& vacancy_;
  const LayoutQuestion& question_;
  const StepPlan& plan_;
  const Part& part_;
  int run_;  // members for each value of the slowest axis
  double ideal_ = 1;
  Layout best_;
  std::vector<Member> members_;
  StepProfile profile_;
};

}  // namespace

Nodes fastest_layout(Vacancy& vacancy, const LayoutQuestion& question, Nodes fewest) {
  return LayoutSearch(vacancy, question).search(std::move(fewest));
}

}  // namespace wattle
