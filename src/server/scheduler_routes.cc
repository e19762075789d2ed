#include "server/scheduler_routes.h"

#include <fmt/core.h>

#include "base/text.h"
#include "kubernetes/admission.h"
#include "report/queue_report.h"
#include "server/cluster_views.h"
#include "server/metrics.h"

namespace wattle {
namespace {

// "default/train" is asked for by that name, or by "train".
std::vector<WaitingJob> waiting_jobs(Loop& loop, const std::string& name) {
  const auto wanted = [&](const std::string& full) {
    return name.empty() || full == name || full.ends_with("/" + name);
  };
  return loop.driver().waiting_jobs(wanted, kMostJobsListed);
}

Page queue_page(Loop& loop, const Call& call) {
  return json_page(
      queue_json(loop.driver().status().waiting_jobs, waiting_jobs(loop, call.parameter("job"))));
}

Page front_page(Loop& loop, const Call& /*call*/) {
  const Status status = loop.driver().status();
  return {.body = fmt::format(
              "Wattle: {} with {}; {} running and {} waiting.\n\n{}", counted(status.nodes, "node"),
              counted(loop.core().cluster().gpus(), "GPU"), counted(status.running_jobs, "job"),
              status.waiting_jobs, queue_text(status.waiting_jobs, waiting_jobs(loop, "")))};
}

Page health_page(Loop& /*loop*/, const Call& /*call*/) { return {.body = "OK\n"}; }

Page status_page(Loop& loop) { return json_page(status_view(loop.core(), loop.driver().status())); }

Page switch_page(Loop& loop, const Call& call, bool paused) {
  const std::string what = call.parameter("what").empty() ? "all" : lower(call.parameter("what"));
  const std::vector<std::string> choices{"preemption", "caps", "all"};
  if (std::ranges::count(choices, what) == 0)
    throw InputError("cannot pause " + quote(what), suggest(what, choices));
  if (!loop.core().is_in_charge())
    return {.status = 409, .body = "this replica is not in charge; ask the leader\n"};
  Pause pause = loop.core().pause();
  if (what != "caps") pause.preemption = paused;
  if (what != "preemption") pause.caps = paused;
  if (what == "all" || !paused) pause.decisions = paused;
  loop.core().set_pause(pause);
  loop.core().report({paused ? "pause" : "resume", what, "the operator asked for it"});
  return status_page(loop);
}

}  // namespace

Routes scheduler_routes(Loop& loop) {
  const auto when_current = [&loop](Page (*answer)(Loop&, const Call&)) {
    return on_loop(loop, [&loop, answer](const Call& call) {
      return loop.driver().status().current ? answer(loop, call) : not_current_page();
    });
  };
  const auto metrics = [&loop](const Call&) {
    return Page{.content_type = "text/plain; version=0.0.4",
                .body = metrics_text(loop.core(), loop.driver().status())};
  };
  const auto switch_to = [&loop](bool paused) {
    return on_loop(loop,
                   [&loop, paused](const Call& call) { return switch_page(loop, call, paused); });
  };
  // Pods are left alone while Wattle would not schedule them.
  const auto admit = [&loop](OptIn way) {
    return on_loop(loop, [&loop, way](const Call& call) {
      const bool is_off = loop.core().is_dry_run() || loop.core().pause().decisions;
      return json_page(review_admission(parse_json(call.body), is_off ? OptIn::kNone : way));
    });
  };
  return {{"POST", "/v1/admit/bind", Access::kAnyone, admit(OptIn::kBind)},
          {"POST", "/v1/admit/gate", Access::kAnyone, admit(OptIn::kGate)},
          {"GET", "/", Access::kReader, when_current(front_page)},
          {"GET", "/healthz", Access::kAnyone, when_current(health_page)},
          {"GET", "/metrics", Access::kReader, on_loop(loop, metrics)},
          {"GET", "/v1/queue", Access::kReader, when_current(queue_page)},
          {"GET", "/v1/status", Access::kReader,
           on_loop(loop, [&loop](const Call&) { return status_page(loop); })},
          {"POST", "/v1/pause", Access::kOperator, switch_to(true)},
          {"POST", "/v1/resume", Access::kOperator, switch_to(false)}};
}

}  // namespace wattle
