#include "placement/demand_mix.h"

#include <cmath>

namespace wattle {
namespace {

constexpr int kShapesForecast = 96;
constexpr int kShapesRemembered = 1024;
constexpr std::int64_t kLongestForecastGap = 16384;

// The GPU time left on those GPUs that could take such a member.
MilliGpus reachable(const Room& room, const Resources& need) {
  MilliGpus total = room.idle_gpus() * kMilli;
  for (const SharedGpu& gpu : room.shared) {
    if (gpu.free >= need.gpus) total += gpu.free;
  }
  return total;
}

}  // namespace

DemandMix::DemandMix(const Cluster& cluster, const Topology& topology)
    : cluster_(cluster), share_of_gpus_(cluster.types.size()), expected_(cluster.types.size()) {
  const int gpus = cluster.gpus();
  std::vector<int> sizes(topology.tier(0).size() + 1);
  for (const NodeId node : cluster.nodes.ids()) {
    share_of_gpus_[cluster.nodes[node].type] += ratio(cluster.type_of(node).gpus, gpus);
    ++sizes[topology.tier(0).domain_of[node]];
  }
  domain_worth_.resize(std::ranges::max(sizes) + 1);
}

void DemandMix::observe(const SharedShape& shape, int members, double weight) {
  if (shape->need.gpus == 0) return;
  const auto [entry, added] = index_.try_emplace(shape, count_of(seen_));
  if (added) seen_.push_back({shape});
  seen_[entry->second].weight += weight;
  if (members > 1 && members < count_of(domain_worth_)) gang_sizes_[members] += weight;
  if (++observed_ >= next_forecast_) forecast();
}

void DemandMix::forecast() {
  ++version_;
  const std::int64_t gap = std::min(observed_ / 4 + 1, kLongestForecastGap);
  next_forecast_ = observed_ + gap;
  std::ranges::stable_sort(seen_, std::greater(), &Seen::weight);

  for (auto& shapes : expected_) shapes.clear();
  double total = 0;
  for (const Seen& seen : seen_) total += seen.weight;
  for (const Seen& seen : std::span(seen_).first(std::min(count_of(seen_), kShapesForecast))) {
    // A shape that few GPUs can serve presses harder on each of them.
    double supply = 0;
    for (const NodeTypeId type : cluster_.types.ids()) {
      supply += seen.shape->types[type] * share_of_gpus_[type];
    }
    for (const NodeTypeId type : cluster_.types.ids()) {
      if (seen.shape->types[type] == 0 || supply == 0) continue;
      expected_[type].push_back({seen.shape, seen.weight / total / supply});
    }
  }

  // Whole numbers, so that equal losses are equal and the tightest domain then wins.
  for (int free = 0; free < count_of(domain_worth_); ++free) {
    domain_worth_[free] = 0;
    for (const auto& [size, weight] : gang_sizes_) {
      domain_worth_[free] += std::round(1000 * weight / total) * (free - free % size);
    }
  }
  if (gap == kLongestForecastGap) forget_some();
  if (count_of(seen_) > kShapesRemembered) {
    seen_.erase(seen_.begin() + kShapesRemembered, seen_.end());
  }
  index_.clear();
  for (int i = 0; i < count_of(seen_); ++i) index_.emplace(seen_[i].shape, i);
}

// Once history is long, recent jobs count for more.
void DemandMix::forget_some() {
  constexpr double kKept = 0.75;
  for (Seen& seen : seen_) seen.weight *= kKept;
  for (auto& [size, weight] : gang_sizes_) weight *= kKept;
}

// The mean of two views: the GPUs that one such member could reach, and those that a run of them
// could fill before CPUs or memory run out.
double DemandMix::worth(const Room& room, NodeTypeId type) const {
  if (room.free_gpus() == 0) return 0;
  double total = 0;
  for (const auto& [shape, weight] : expected_[type]) {
    const Resources& need = shape->need;
    const int members = room.capacity(need, cluster_.types[type], kMilli);
    if (members > 0) total += weight * from_milli(reachable(room, need) + members * need.gpus) / 2;
  }
  return total;
}

}  // namespace wattle
