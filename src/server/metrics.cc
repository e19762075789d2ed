#include "server/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace wattle {

std::string metrics_text(const Status& status) {
  std::vector<prometheus::MetricFamily> families;
  const auto add = [&](const std::string& name, const char* help, double value) {
    prometheus::ClientMetric sample;
    sample.counter.value = sample.gauge.value = value;
    const auto type =
        name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    families.push_back({name, help, type, {sample}});
  };
  add("wattle_synced", "1 while the nodes and pods are known and decisions are being made.",
      status.current ? 1 : 0);
  add("wattle_nodes", "Nodes in the cluster.", status.nodes);
  add("wattle_gpus", "GPUs in the cluster.", status.gpus);
  add("wattle_jobs_running", "Jobs that this process started and that still run.",
      status.running_jobs);
  add("wattle_jobs_waiting", "Gangs and single pods that wait.", status.waiting_jobs);
  add("wattle_pods_bound_total", "Pods that this process has bound.",
      static_cast<double>(status.pods_bound));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace wattle
