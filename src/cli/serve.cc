#include "cli/command.h"
#include "clients/kubeconfig.h"
#include "files/policy_file.h"
#include "io/console.h"
#include "io/signals.h"
#include "server/routes.h"
#include "traces/outage_file.h"

namespace wattle {
namespace {

// The default address is a convenience, so a second server on one host runs without it.
std::unique_ptr<HttpServer> listen(const Arguments& arguments, KubeLoop& loop) {
  try {
    auto server = located({"--listen"}, "", [&] {
      return std::make_unique<HttpServer>(arguments.text("--listen", kDefaultAddress),
                                          routes(loop));
    });
    log_line("listening on " + server->url());
    return server;
  } catch (const ServiceError& error) {
    if (arguments.has("--listen")) throw;
    log_line(std::string(error.what()) + "; choose another address with --listen");
    return nullptr;
  }
}

int serve(const Arguments& arguments) {
  Warnings warnings;
  KubeLoop loop(read_kubeconfig(arguments.text("--kubeconfig")),
                arguments.has("--cluster") ? load_cluster(arguments.text("--cluster")) : nullptr,
                load_policy(arguments.text("--policy", "wattle"), warnings));
  warn(warnings);
  if (arguments.has("--outages")) {
    for (const Outage& outage :
         read_outages(read_text_file(arguments.text("--outages")), nullptr)) {
      loop.plan_maintenance({outage.nodes, outage.start, outage.end});
    }
  }
  stop_gently_on_signal();
  const auto server = listen(arguments, loop);
  loop.run(stop_requested);
  return kDone;
}

}  // namespace

Command serve_command() {
  return {
      "serve",
      "Schedule the pods that name Wattle on a Kubernetes cluster",
      "wattle serve --kubeconfig ~/.kube/config",
      {{"--kubeconfig", "FILE", "The API server and credentials", true},
       {"--cluster", "FILE", "Take the wiring from this file, not from node labels"},
       policy_option(),
       {"--outages", "FILE", "Maintenance to plan around: a CSV of event,nodes,start,duration"},
       {"--listen", "ADDRESS",
        std::string("For /healthz, /metrics and the queue (default: ") + kDefaultAddress + ")"}},
      serve};
}

}  // namespace wattle
