#include "report/replay_charts.h"

#include <cmath>

#include "io/parallel.h"
#include "report/plan_report.h"

namespace wattle {
namespace {

constexpr int kMostTimelineSteps = 400;
constexpr int kMostCurveJobs = 10'000;
constexpr auto kCurveLoads = std::to_array({0.5, 0.6, 0.7, 0.8, 0.9, 1.0});

// GPU time asked for, over that installed while the jobs arrive.
double offered_load(const Trace& trace, int gpus) {
  double gpu_seconds = 0;
  for (const TraceJob& job : trace) {
    if (job.job.demand->total_gpus() <= gpus * kMilli)
      gpu_seconds += from_milli(job.job.demand->total_gpus()) * to_seconds(job.duration);
  }
  const double installed = trace.empty() ? 0 : gpus * to_seconds(trace.back().submit);
  return installed > 0 ? gpu_seconds / installed : 0;
}

}  // namespace

void Timeline::halve() {
  std::vector<Step> halved((steps_.size() + 1) / 2);
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    Step& into = halved[index / 2];
    into.seconds += steps_[index].seconds;
    into.peak = std::max(into.peak, steps_[index].peak);
    std::ranges::transform(into.sums, steps_[index].sums, into.sums.begin(), std::plus());
  }
  steps_ = std::move(halved);
  step_ *= 2;
}

void Timeline::add(const ReplaySpan& span) {
  while (span.to / step_ >= kMostTimelineSteps) halve();
  const std::array<double, 4> figures{span.allocated_gpus, span.effective_gpus, span.watts,
                                      static_cast<double>(span.waiting_jobs)};
  for (Time from = span.from; from < span.to;) {
    const auto index = from / step_;
    const Time to = std::min(span.to, (index + 1) * step_);
    steps_.resize(std::max<std::size_t>(steps_.size(), index + 1));
    Step& step = steps_[index];
    const double seconds = to_seconds(to - from);
    step.seconds += seconds;
    step.peak = std::max(step.peak, span.watts);
    std::ranges::transform(step.sums, figures, step.sums.begin(),
                           [&](double sum, double figure) { return sum + figure * seconds; });
    from = to;
  }
}

Value Timeline::json() const {
  const auto means = [&](std::size_t figure) {
    return list_json(steps_, [&](const Step& step) {
      return std::round(100 * step.sums.at(figure) / step.seconds) / 100;
    });
  };
  return Value::map(
      {{"step_s", to_seconds(step_)},
       {"allocated_gpus", means(0)},
       {"effective_gpus", means(1)},
       {"watts", means(2)},
       {"waiting_jobs", means(3)},
       {"peak_watts", list_json(steps_, [](const Step& step) { return std::round(step.peak); })}});
}

Value wait_percentiles_json(const Trace& trace, const Outcome& outcome) {
  std::vector<Duration> waits;
  for (std::size_t job = 0; job < trace.size(); ++job) {
    if (outcome.jobs[job].completed())
      waits.push_back(outcome.jobs[job].first_start - trace[job].submit);
  }
  std::ranges::sort(waits);
  Value list = Value::list();
  for (std::int64_t percent = 1; percent <= 100 && !waits.empty(); ++percent)
    list.add(to_seconds(waits[divide_up(percent * count_of(waits), 100) - 1]));
  return list;
}

Value load_curve_json(const std::shared_ptr<const Cluster>& cluster, const Trace& trace,
                      const Policy& policy, const ReplayOptions& options) {
  const Trace sample(trace.begin(), trace.begin() + std::min(count_of(trace), kMostCurveJobs));
  const double load = offered_load(sample, cluster->gpus());
  std::vector<Value> points(load > 0 ? kCurveLoads.size() : 0);
  run_in_parallel(count_of(points), usable_cores(), [&](int index) {
    Trace scaled = sample;
    for (TraceJob& job : scaled)
      job.submit = from_seconds(to_seconds(job.submit) * load / kCurveLoads.at(index));
    const Summary summary = summarize(
        scaled, replay(cluster, scaled, policy,
                       {.slowdown = options.slowdown, .model_error = options.model_error}));
    points[index] =
        Value::map({{"load", kCurveLoads.at(index)}, {"wait_s", times_json(summary.all.wait)}});
  });
  return Value::map(
      {{"jobs", sample.size()}, {"load", load}, {"points", list_json(points, std::identity())}});
}

}  // namespace wattle
