#include "server/routes.h"

#include <fmt/core.h>

#include <future>

#include "base/text.h"
#include "report/queue_report.h"
#include "server/metrics.h"

namespace wattle {
namespace {

// "default/train" is asked for by that name, or by "train".
std::vector<WaitingJob> waiting_jobs(KubeLoop& loop, const std::string& name) {
  const auto wanted = [&](const std::string& full) {
    return name.empty() || full == name || full.ends_with("/" + name);
  };
  return loop.waiting_jobs(wanted, kMostJobsListed);
}

Page queue_page(KubeLoop& loop, const std::string& name) {
  return {.content_type = "application/json",
          .body = to_json(queue_json(loop.status().waiting_jobs, waiting_jobs(loop, name)))};
}

Page front_page(KubeLoop& loop) {
  const Status status = loop.status();
  return {.body = fmt::format("Wattle: {} with {}; {} running and {} waiting.\n\n{}",
                              counted(status.nodes, "node"), counted(status.gpus, "GPU"),
                              counted(status.running_jobs, "job"), status.waiting_jobs,
                              queue_text(status.waiting_jobs, waiting_jobs(loop, "")))};
}

Page answer(KubeLoop& loop, const std::string& target) {
  const std::string path = target.substr(0, target.find('?'));
  if (path == "/metrics")
    return {.content_type = "text/plain; version=0.0.4", .body = metrics_text(loop.status())};
  if (path != "/" && path != "/healthz" && path != "/v1/queue")
    return {.status = 404, .body = "no such page\n"};
  if (!loop.status().current)
    return {.status = 503, .body = "waiting for the API server's nodes and pods\n"};
  if (path == "/healthz") return {.body = "OK\n"};
  if (path == "/") return front_page(loop);
  constexpr std::string_view kByName = "/v1/queue?job=";
  return queue_page(loop,
                    target.starts_with(kByName) ? url_unescape(target.substr(kByName.size())) : "");
}

}  // namespace

HttpServer::Handler routes(KubeLoop& loop) {
  return [&loop](const std::string& target) {
    const auto page = std::make_shared<std::promise<Page>>();
    std::future<Page> answered = page->get_future();
    loop.post([&loop, page, target] { page->set_value(answer(loop, target)); });
    if (answered.wait_for(std::chrono::seconds(5)) == std::future_status::ready)
      return answered.get();
    return Page{.status = 503, .body = "the scheduler did not answer in time\n"};
  };
}

}  // namespace wattle
