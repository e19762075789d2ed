#include "server/cluster_views.h"

#include <cmath>
#include <span>

#include "cluster/topology.h"
#include "report/json_lists.h"

namespace wattle {
namespace {

constexpr std::size_t kMostFindings = 200;
constexpr int kMostHistoryPoints = 120;

Value percentiles_view(const Survey::Times& times) {
  const auto figure = [&](double seconds) { return times.jobs == 0 ? Value() : Value(seconds); };
  return Value::map({{"jobs", times.jobs},
                     {"p50", figure(times.seconds.p50)},
                     {"p95", figure(times.seconds.p95)},
                     {"p99", figure(times.seconds.p99)}});
}

template <class Pairs>
Value pairs_view(const Pairs& pairs) {
  Value map = Value::map();
  for (const auto& [key, value] : pairs) map.add(key, value);
  return map;
}

Value survey_view(const Survey& survey) {
  return Value::map({{"time_s", to_seconds(survey.at)},
                     {"gpus", survey.gpus},
                     {"gpu_accounts", pairs_view(survey.accounts)},
                     {"fragmentation", survey.fragmentation},
                     {"wait_s", percentiles_view(survey.wait)},
                     {"jct_s", percentiles_view(survey.completion)},
                     {"preemptions_per_hour", survey.preemptions},
                     {"waiting", pairs_view(survey.waiting)},
                     {"idle_allocated_gpus", survey.idle_allocated_gpus},
                     {"watts", std::round(survey.watts)},
                     {"gpu_utilization", optional_json(survey.utilization)},
                     {"gpu_memory", optional_json(survey.memory)},
                     {"hottest_celsius", optional_json(survey.celsius)},
                     {"network_bytes_per_s", optional_json(survey.network)},
                     {"storage_bytes_per_s", optional_json(survey.storage)}});
}

Value partition_view(const std::string& level, const Partition& partition) {
  return Value::map({{"level", level},
                     {"names", partition.names},
                     {"of_node", list_json(partition.domain_of, std::identity())}});
}

Value whole_view(Figure figure, double scale = 1) {
  return figure ? Value(std::llround(*figure * scale)) : Value();
}

}  // namespace

Value status_view(const Core& core, const Status& status) {
  Value alarms = Value::map();
  for (const auto& [name, cause] : core.alarms().all()) {
    if (!cause.empty()) alarms.add(name, cause);
  }
  return Value::map({{"synced", status.current},
                     {"leader", core.is_in_charge()},
                     {"dry_run", core.is_dry_run()},
                     {"policy", core.policy().name},
                     {"paused", pause_json(core.pause())},
                     {"alarms", alarms}});
}

Value overview_view(const Core& core, const Status& status, const Observatory& observatory) {
  Value history = Value::list();
  const auto& surveys = observatory.history();
  const int step = 1 + count_of(surveys) / (kMostHistoryPoints + 1);
  for (int index = 0; index < count_of(surveys); index += step)
    history.add(survey_view(surveys[index]));
  Value view = status_view(core, status);
  view.add("nodes", core.cluster().nodes.size());
  view.add("running_jobs", status.running_jobs);
  view.add("waiting_jobs", status.waiting_jobs);
  view.add("now", survey_view(observatory.survey(core)));
  view.add("history", std::move(history));
  return view;
}

Value layout_view(const Core& core, const Observatory& observatory) {
  const Cluster& cluster = core.cluster();
  Value view = Value::map({{"version", observatory.layout_version()}});
  view.add("names", list_json(cluster.nodes, [](const Node& node) { return node.name; }));
  view.add("gpus",
           list_json(cluster.nodes.ids(), [&](NodeId node) { return cluster.type_of(node).gpus; }));
  Value& levels = view.set("levels", Value::list());
  if (cluster.nodes.empty()) return view;
  const Topology topology(cluster);
  const auto add = [&](Level level) {
    if (topology.knows(level)) levels.add(partition_view(to_string(level), topology.at(level)));
  };
  for (int tier = 0; tier < topology.tiers(); ++tier) add(tier_level(tier));
  add({Level::kNvlink});
  add({Level::kRack});
  return view;
}

Value nodes_view(const Core& core, const Observatory& observatory) {
  const IdVector<NodeId, NodeView> nodes = observatory.nodes(core);
  Value view = Value::map({{"version", observatory.layout_version()}});
  Value names = Value::list();
  std::map<JobId, int> numbers;
  view.add("job", list_json(nodes, [&](const NodeView& node) {
             if (node.largest == JobId()) return Value();
             const auto [entry, added] = numbers.try_emplace(node.largest, count_of(numbers));
             if (added) names.add(core.jobs().at(node.largest).job.name);
             return Value(entry->second);
           }));
  view.add("job_names", std::move(names));
  view.add("held_milligpus",
           list_json(nodes, [](const NodeView& node) { return node.own + node.foreign; }));
  view.add("out_of_service", list_json(nodes, [](const NodeView& node) { return node.is_out; }));
  view.add("utilization_percent", list_json(nodes, [](const NodeView& node) {
             return whole_view(node.utilization, 100);
           }));
  view.add("celsius",
           list_json(nodes, [](const NodeView& node) { return whole_view(node.celsius); }));
  PowerControl* control = observatory.power().control();
  const bool has_draws =
      control != nullptr && control->tree().cluster().nodes.size() == nodes.size();
  view.add("watts", list_json(nodes.ids(), [&](NodeId node) {
             return has_draws ? whole_view(control->draws().draw(node, core.now())) : Value();
           }));
  return view;
}

Value feeds_view(const Core& core, const Observatory& observatory) {
  Value view = Value::map();
  Value& feeds = view.set("feeds", Value::list());
  PowerControl* control = observatory.power().control();
  if (control == nullptr) return view;
  const PowerTree& tree = control->tree();
  const std::vector<Watts> draws = observatory.power().feed_draws(core.now());
  for (int feed = 0; feed < tree.feeds(); ++feed) {
    const Watts limit = control->limits().at(feed, core.now());
    const int parent = tree[feed].parent;
    feeds.add(Value::map({{"name", tree[feed].spec.name},
                          {"parent", parent < 0 ? Value() : Value(tree[parent].spec.name)},
                          {"nodes", tree[feed].nodes},
                          {"watts", whole_view(draws[feed])},
                          {"limit", limit == kNoLimit ? Value() : whole_view(limit)},
                          {"usual_limit", whole_view(tree[feed].spec.limit)}}));
  }
  return view;
}

Value findings_view(const Core& core, const Observatory& observatory) {
  const auto first_few = [](const auto& items, auto text) {
    Value list = list_json(
        std::span(items).first(std::min(items.size(), kMostFindings)), [&](const auto& item) {
          return Value::map({{"kind", item.kind}, {"subject", item.subject}, {"text", item.*text}});
        });
    return Value::map({{"total", items.size()}, {"items", list}});
  };
  return Value::map({{"alarms", first_few(observatory.power().alarms(), &Alarm::text)},
                     {"wiring_faults", first_few(observatory.faults(core), &Remark::detail)}});
}

}  // namespace wattle
