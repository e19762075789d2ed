#include "live/power_service.h"

#include "base/text.h"
#include "live/core.h"

namespace wattle {
namespace {

using namespace std::chrono_literals;

std::string short_name(const std::string& name) {
  return all_digits(name.substr(0, name.find('.'))) ? name : name.substr(0, name.find('.'));
}

}  // namespace

PowerService::PowerService(PowerSetup setup)
    : has_agents_(setup.has_agents),
      sets_caps_(setup.sets_caps),
      limits_(std::move(setup.limits_file)) {
  for (TelemetrySource& source : setup.sources)
    pollers_.push_back(std::make_unique<Poller>(std::move(source)));
}

void PowerService::applying(const Core& /*core*/, const Event& event) {
  seats_.note(event);
  must_rebuild_ = must_rebuild_ || std::holds_alternative<ClusterChanged>(event);
  jobs_changed_ = jobs_changed_ || std::holds_alternative<JobEnded>(event) ||
                  std::holds_alternative<JobFound>(event);
}

void PowerService::decided(const Core& /*core*/, const std::vector<Decision>& decisions) {
  jobs_changed_ = jobs_changed_ || !decisions.empty();
}

void PowerService::rebuild(const Core& core) {
  must_rebuild_ = false;
  policy_ = core.policy().power;
  policy_.caps = sets_caps_;
  const auto cluster = std::make_shared<const Cluster>(core.cluster());
  control_ = std::make_unique<PowerControl>(PowerControl::Setup{cluster, policy_, is_measuring()},
                                            core.now());
  limits_.apply_to(control_->tree(), control_->limits());
  nodes_ = cluster->nodes_by_name();
  std::vector<std::string> names;
  for (const NodeId node : cluster->nodes.ids()) {
    nodes_.emplace(short_name(names.emplace_back(cluster->nodes[node].name)), node);
  }
  for (const auto& poller : pollers_) poller->set_nodes(names);

  seats_.forget_runs();
  seats_.sync(core, *cluster, control_->draws());
  std::erase_if(agents_, [&](const auto& entry) {
    const auto node = find_node(entry.first);
    return !node || count_of(entry.second.held) != cluster->type_of(*node).gpus;
  });
  for (const auto& [name, agent] : agents_)
    control_->leases().report(*find_node(name), agent.held, agent.heard);
  std::erase_if(readings_, [&](const auto& entry) { return entry.second.at < core.now() - 24h; });
  for (auto& [key, reading] : readings_) observe(core, reading);
  planned_ = {};
}

std::optional<NodeId> PowerService::find_node(const std::string& name) const {
  auto found = nodes_.find(name);
  if (found == nodes_.end()) found = nodes_.find(short_name(name));
  return found == nodes_.end() ? std::nullopt : std::optional(found->second);
}

void PowerService::observe(const Core& core, NodeReading& reading) {
  reading.at = std::min(reading.at, core.now());
  const auto node = find_node(reading.name);
  if (const int feed = control_->tree().find(reading.name);
      feed >= 0 && !nodes_.contains(reading.name)) {
    if (reading.watts && !control_->tree().is_module(feed))
      control_->observe_feed(feed, *reading.watts, reading.at);
    return;
  }
  if (!node) return;
  // An exporter in a container may number the GPUs otherwise than the agent does.
  reading.name = core.cluster().nodes[*node].name;
  if (const auto agent = agents_.find(reading.name); agent != agents_.end()) {
    const std::vector<GpuReading>& known = agent->second.report.reading.gpus;
    for (GpuReading& gpu : reading.gpus) {
      if (const auto same = std::ranges::find(known, gpu.uuid, &GpuReading::uuid);
          same != known.end())
        gpu.index = same->index;
    }
  }
  for (GpuReading& gpu : reading.gpus) {
    const auto held = control_->leases().gpus(*node);
    if (!gpu.cap && gpu.index < count_of(held)) gpu.cap = held[gpu.index].held;
  }
  JobSeats::follow(core, *node, reading, control_->draws());
  control_->observe(*node, reading);
}

void PowerService::tick(Core& core) {
  // The scheduler must not count on caps that nobody sets.
  const bool has_feeds = core.wiring() && !core.wiring()->power.empty();
  if (core.policy().power.caps != sets_caps_ &&
      (has_feeds || (control_ && control_->tree().feeds() > 0))) {
    Policy policy = core.policy();
    policy.power.caps = sets_caps_;
    core.set_policy(std::move(policy));
  }
  if (core.cluster().nodes.empty() && !control_) return;
  PowerPolicy wanted = core.policy().power;
  wanted.caps = sets_caps_;
  if (must_rebuild_ || wanted != policy_) rebuild(core);
  Duration pause =
      jobs_changed_ ? std::min<Duration>(policy_.period / 2, 100ms) : policy_.period / 2;
  // A plan visits every job, and without readings it has little to learn: its share of the time
  // is then held to a few hundredths while jobs change, and to a few thousandths while none does.
  if (!is_measuring()) {
    const Duration patience = count_of(core.jobs()) * (jobs_changed_ ? 1ms : 15ms) / 50;
    pause = std::max(pause, std::min(patience, policy_.lease / 2));
  }
  if (core.now() >= planned_ + pause) plan(core);
}

void PowerService::plan(Core& core) {
  jobs_changed_ = false;
  seats_.sync(core, control_->tree().cluster(), control_->draws());
  for (int source = 0; source < count_of(pollers_); ++source) {
    for (NodeReading& reading : pollers_[source]->take()) {
      observe(core, reading);
      const ReadingKey key(reading.name, source, !reading.gpus.empty());
      readings_[key] = std::move(reading);
    }
  }
  PowerObserved news = control_->plan(core.now());
  // Without limits or readings there is nothing to tell.
  if (!news.empty() && (is_measuring() || control_->tree().size() > 0)) core.apply(std::move(news));
  count_energy(core);
  raise_alarms(core);
  planned_ = core.now();
}

void PowerService::count_energy(Core& core) {
  if (!is_measuring() || planned_ == Time()) return;
  for (const auto& [id, run] : control_->draws().runs()) {
    const LiveJob& live = core.jobs().at(id);
    const double joules = control_->draws().draw(id, core.now()) *
                          to_seconds(core.now() - std::max(planned_, *live.started));
    core.add_energy(id, joules);
    // Each is a metric's label, and a user without a team counts as one.
    constexpr std::size_t kMostTeams = 500;
    const std::string team = team_or_user(core.policy(), live.job);
    const bool is_named = joules_by_team_.size() < kMostTeams || joules_by_team_.contains(team);
    joules_by_team_[is_named ? team : "other"] += joules;
  }
}

std::vector<Watts> PowerService::feed_draws(Time now) const {
  const PowerTree& tree = control_->tree();
  std::vector<Watts> draws(tree.feeds());
  for (const NodeId node : tree.cluster().nodes.ids()) {
    if (tree.feed_of(node) >= 0) draws[tree.feed_of(node)] += control_->draws().draw(node, now);
  }
  tree.sum_upwards(draws);
  for (int feed = 0; feed < tree.feeds(); ++feed) draws[feed] += control_->other_load(feed);
  return draws;
}

void PowerService::require_control() const {
  if (!control_) throw ServiceError("the cluster's nodes are not known yet");
}

void PowerService::change_limits(Core& core, const Value& request) {
  tick(core);
  require_control();
  std::ignore = control_->tree().named(request["name"].text());
  std::exception_ptr unsaved;
  try {
    limits_.change(request);
  } catch (const ServiceError&) {
    unsaved = std::current_exception();
  }
  limits_.apply_to(control_->tree(), control_->limits());
  plan(core);
  core.report({"limit", request["name"].text(),
               "the operator set " + std::string(trim(to_compact_json(request)))});
  if (unsaved) std::rethrow_exception(unsaved);
}

}  // namespace wattle
