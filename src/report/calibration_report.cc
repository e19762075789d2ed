#include "report/calibration_report.h"

#include <fmt/core.h>

#include <cmath>

#include "report/text_table.h"

namespace wattle {
namespace {

struct Prediction {
  Bytes size;
  double measured;
  double predicted;
  [[nodiscard]] double error() const { return predicted / measured - 1; }
};

std::vector<Prediction> predictions(const Calibration& calibration, const AllReduceRun& run) {
  std::vector<Prediction> result;
  for (const auto [size, seconds] : run.samples) {
    if (size < kSmallestModelledMessage) continue;
    result.push_back(
        {size, seconds, predict_all_reduce(calibration.after, calibration.type, run, size)});
  }
  return result;
}

double worst_error(const std::vector<Prediction>& all) {
  double worst = 0;
  for (const Prediction& one : all)
    worst = std::abs(one.error()) > std::abs(worst) ? one.error() : worst;
  return worst;
}

// Each as a cluster file spells it.
std::vector<std::pair<std::string, std::string>> figures(const Cluster& cluster, NodeTypeId id,
                                                         int tiers) {
  const NodeType& type = cluster.types[id];
  std::vector<std::pair<std::string, std::string>> result{
      {type.gpu.nvlink_bandwidth > 0 ? "nvlink_bandwidth" : "pcie_bandwidth",
       format_bandwidth(type.gpu.nvlink_bandwidth > 0 ? type.gpu.nvlink_bandwidth
                                                      : type.gpu.pcie_bandwidth)},
      {"link_latency", format_latency(type.gpu.link_latency)},
      {"nic_bandwidth", format_bandwidth(type.nic_bandwidth)}};
  for (int tier = 0; tier < tiers; ++tier) {
    result.emplace_back(fmt::format("tier-{} latency", tier),
                        format_latency(cluster.tier(tier).latency));
    result.emplace_back(fmt::format("tier-{} efficiency", tier),
                        fmt::format("{}", cluster.tier(tier).efficiency));
  }
  return result;
}

}  // namespace

std::string calibration_text(const Calibration& calibration) {
  const int tiers = count_of(calibration.after.tiers);
  const auto before = figures(calibration.before, calibration.type, tiers);
  const auto after = figures(calibration.after, calibration.type, tiers);
  TextTable changes({calibration.after.types[calibration.type].name, "was", "fitted"});
  for (std::size_t i = 0; i < after.size(); ++i) {
    changes.add(
        {after[i].first, before[i].second, after[i] == before[i] ? "unchanged" : after[i].second});
  }
  TextTable errors({"log", "use", "ranks", "worst error in time, from 64 MiB up"}, "<<>");
  for (const auto& [runs, use] :
       {std::pair(calibration.fitted, "fitted"), {calibration.checked, "checked"}}) {
    for (const AllReduceRun& run : runs) {
      const auto all = predictions(calibration, run);
      errors.add({run.name, use, std::to_string(run.ranks),
                  all.empty() ? "no such sizes" : fmt::format("{:+.1f}%", 100 * worst_error(all))});
    }
  }
  return changes.text() + "\n" + errors.text();
}

Value calibration_json(const Calibration& calibration) {
  Value fitted = Value::map();
  for (const auto& [name, text] :
       figures(calibration.after, calibration.type, count_of(calibration.after.tiers)))
    fitted.add(name, text);
  Value logs = Value::list();
  for (const auto& [runs, used] :
       {std::pair(calibration.fitted, true), {calibration.checked, false}}) {
    for (const AllReduceRun& run : runs) {
      const auto all = predictions(calibration, run);
      Value sizes = Value::list();
      for (const Prediction& one : all) {
        sizes.add(Value::map(
            {{"bytes", one.size}, {"measured_s", one.measured}, {"predicted_s", one.predicted}}));
      }
      logs.add(Value::map({{"log", run.name},
                           {"fitted", used},
                           {"ranks", run.ranks},
                           {"worst_error", all.empty() ? Value() : Value(worst_error(all))},
                           {"sizes", sizes}}));
    }
  }
  return Value::map({{"node_type", calibration.after.types[calibration.type].name},
                     {"figures", fitted},
                     {"logs", logs}});
}

}  // namespace wattle
