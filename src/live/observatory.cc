#include "live/observatory.h"

#include "io/clock.h"

namespace wattle {
namespace {

constexpr Duration kBetweenSurveys = std::chrono::seconds(30);
constexpr std::size_t kMostSurveys = 480;

// Of the figures that are present and within reason.
class FigureTally {
 public:
  explicit FigureTally(double most = 1e15) : most_(most) {}
  void add(Figure figure) {
    if (!figure || !(*figure >= 0) || *figure > most_) return;
    sum_ += *figure;
    highest_ = std::max(highest_, *figure);
    ++count_;
  }
  [[nodiscard]] Figure sum() const { return count_ == 0 ? Figure() : sum_; }
  [[nodiscard]] Figure mean() const { return count_ == 0 ? Figure() : sum_ / count_; }
  [[nodiscard]] Figure highest() const { return count_ == 0 ? Figure() : highest_; }

 private:
  double most_;
  double sum_ = 0;
  double highest_ = 0;
  int count_ = 0;
};

void take_reading(const NodeReading& reading, Bytes gpu_memory, NodeView& view) {
  FigureTally utilization(1);
  FigureTally memory(1.1);
  FigureTally celsius(150);
  for (const GpuReading& gpu : reading.gpus) {
    utilization.add(gpu.utilization);
    celsius.add(gpu.celsius);
    if (gpu.memory_used && gpu_memory > 0)
      memory.add(*gpu.memory_used / static_cast<double>(gpu_memory));
  }
  const auto take = [](Figure& target, Figure figure) { target = figure ? figure : target; };
  take(view.utilization, utilization.mean());
  take(view.memory, memory.mean());
  take(view.celsius, celsius.highest());
  take(view.network, reading.network_rate);
  take(view.storage, reading.disk_rate);
}

Survey::Times recent_times(const RecentTimes& times, Time now) {
  std::vector<double> seconds = times.at(now);
  const int jobs = count_of(seconds);
  return {jobs, summarize(std::move(seconds))};
}

}  // namespace

void Observatory::applying(const Core& core, const Event& event) {
  const auto mark = [](std::set<NodeId>& nodes, NodeId node, bool is_in) {
    nodes.erase(node);
    if (is_in) nodes.insert(node);
  };
  if (const auto* use = std::get_if<ForeignUse>(&event)) {
    foreign_[use->node] += use->arrived ? use->held.gpus : -use->held.gpus;
  } else if (const auto* node = std::get_if<NodeAvailability>(&event)) {
    mark(unavailable_, node->node, !node->available);
  } else if (const auto* news = std::get_if<PowerObserved>(&event)) {
    for (const auto& health : news->nodes) mark(unfit_, health.node, !health.fit);
  } else if (const auto* changed = std::get_if<ClusterChanged>(&event)) {
    ids_ = changed->cluster->nodes_by_name();
    layout_version_ = std::max(layout_version_ + 1, core.now().count());
    faults_.reset();
  }
}

void Observatory::tick(Core& core) {
  journal_.file_arrivals(core);
  const Time began = wall_time();
  if (core.cluster().nodes.empty() || began < next_survey_ ||
      (!history_.empty() && core.now() < history_.back().at + kBetweenSurveys))
    return;
  // Nodes count as unfit until their agents have first reported, and stay empty until the decisions
  // that follow. Neither is a loss to chart.
  if (history_.empty() &&
      !std::exchange(had_fit_nodes_, count_of(unfit_) < core.cluster().nodes.size()))
    return;
  if (history_.size() == kMostSurveys) history_.pop_front();
  history_.push_back(survey(core));
  // In fast time, surveys of a large cluster would otherwise crowd out the decisions.
  next_survey_ = began + 50 * (wall_time() - began);
}

const std::vector<Remark>& Observatory::faults(const Core& core) const {
  if (std::exchange(checked_wiring_, core.wiring()) != core.wiring() || !faults_)
    faults_ = find_faults(core.wiring() ? *core.wiring() : core.cluster());
  return *faults_;
}

IdVector<NodeId, NodeView> Observatory::nodes(const Core& core) const {
  IdVector<NodeId, NodeView> views(core.cluster().nodes.size());
  for (const JobId id : journal_.running()) {
    const Allocation& allocation = core.jobs().at(id).allocation;
    const MilliGpus gpus = allocation.total_gpus();
    for (const Member& member : allocation.members) {
      NodeView& view = views[member.node];
      view.own += allocation.need_of(member).gpus;
      if (gpus < view.largest_gpus) continue;
      view.largest = id;
      view.largest_gpus = gpus;
    }
  }
  for (const auto& [node, gpus] : foreign_) views[node].foreign = gpus;
  for (const NodeId node : unavailable_) views[node].is_out = true;
  for (const NodeId node : unfit_) views[node].is_out = true;
  add_readings(core, views);
  return views;
}

void Observatory::add_readings(const Core& core, IdVector<NodeId, NodeView>& views) const {
  for (const auto& [key, reading] : power_.readings()) {
    const auto node = ids_.find(reading.name);
    if (node != ids_.end() && core.now() - reading.at <= core.policy().power.stale_after)
      take_reading(reading, core.cluster().type_of(node->second).gpu.memory, views[node->second]);
  }
}

void Observatory::count_gpus(const Core& core, const IdVector<NodeId, NodeView>& views,
                             Survey& survey) const {
  MilliGpus own = 0;
  MilliGpus foreign = 0;
  MilliGpus out = 0;
  MilliGpus stranded = 0;
  MilliGpus idle = 0;
  for (const NodeId node : views.ids()) {
    const NodeView& view = views[node];
    const MilliGpus left =
        std::max<MilliGpus>(core.cluster().type_of(node).gpus * kMilli - view.own, 0);
    const MilliGpus others = std::min(view.foreign, left);
    own += view.own;
    foreign += others;
    MilliGpus& in_service = view.own + others > 0 ? stranded : idle;
    (view.is_out ? out : in_service) += left - others;
  }
  Slowdown lost = slowdown_ ? slowdown_() : Slowdown();
  double predicted_loss = 0;
  for (const JobId id : journal_.running()) {
    const LiveJob& job = core.jobs().at(id);
    predicted_loss += from_milli(job.allocation.total_gpus()) * std::max(1 - job.speed, 0.0);
  }
  survey.accounts = {{"effective", 0},
                     {"idle", from_milli(idle)},
                     {"fragmentation", from_milli(stranded)},
                     {"out_of_service", from_milli(out)},
                     {"other_schedulers", from_milli(foreign)}};
  double total_loss = predicted_loss;
  if (slowdown_) {
    total_loss = lost.communication + lost.time_slicing + lost.power + lost.storage;
    for (const auto& [cause, gpus] : {std::pair("communication", lost.communication),
                                      {"time_slicing", lost.time_slicing},
                                      {"power", lost.power},
                                      {"storage", lost.storage}})
      survey.accounts.emplace_back(cause, std::max(gpus, 0.0));
  } else {
    survey.accounts.emplace_back("placement", predicted_loss);
  }
  survey.accounts[0].second = std::max(from_milli(own) - total_loss, 0.0);
  survey.fragmentation = ratio(stranded, survey.gpus * kMilli);
}

void Observatory::count_power(const Core& core, Survey& survey) const {
  PowerControl* control = power_.control();
  if (control == nullptr) return;
  for (const NodeId node : control->tree().cluster().nodes.ids())
    survey.watts += control->draws().draw(node, core.now());
  for (const auto& [id, run] : control->draws().runs()) {
    if (core.now() - run.busy_at >= core.policy().power.idle_after &&
        journal_.running().contains(id))
      survey.idle_allocated_gpus += from_milli(core.jobs().at(id).allocation.total_gpus());
  }
}

Survey Observatory::survey(const Core& core) const {
  journal_.file_arrivals(core);
  const JobJournal::Tallies& tallies = journal_.tallies();
  Survey survey{.at = core.now(),
                .gpus = core.cluster().gpus(),
                .wait = recent_times(tallies.waits, core.now()),
                .completion = recent_times(tallies.completions, core.now()),
                .preemptions = count_of(tallies.preemptions.at(core.now())),
                .waiting = journal_.depths(core)};
  const IdVector<NodeId, NodeView> views = nodes(core);
  count_gpus(core, views, survey);
  count_power(core, survey);
  const auto tally = [&](Figure NodeView::* figure) {
    FigureTally result;
    for (const NodeView& view : views) result.add(view.*figure);
    return result;
  };
  survey.utilization = tally(&NodeView::utilization).mean();
  survey.memory = tally(&NodeView::memory).mean();
  survey.celsius = tally(&NodeView::celsius).highest();
  survey.network = tally(&NodeView::network).sum();
  survey.storage = tally(&NodeView::storage).sum();
  return survey;
}

}  // namespace wattle
