#include "cli/server_access.h"
#include "clients/kubeconfig.h"
#include "files/policy_file.h"
#include "io/console.h"
#include "io/signals.h"
#include "live/kube_driver.h"
#include "server/scheduler_routes.h"
#include "traces/outage_file.h"

namespace wattle {
namespace {

int serve(const Arguments& arguments) {
  Warnings warnings;
  Core core(load_policy(arguments.text("--policy", "wattle"), warnings), false);
  warn(warnings);
  if (arguments.has("--cluster")) core.set_wiring(load_cluster(arguments.text("--cluster")));
  KubeDriver driver(core, read_kubeconfig(arguments.text("--kubeconfig")));
  Loop loop(core, driver);
  Routes routes = scheduler_routes(loop);
  if (arguments.has("--outages")) {
    for (const Outage& outage :
         read_outages(read_text_file(arguments.text("--outages")), nullptr)) {
      core.apply(MaintenancePlanned{outage.nodes, outage.start, outage.end});
    }
  }
  stop_gently_on_signal();
  const auto server = listen(arguments, {}, std::move(routes));
  loop.run(stop_requested);
  return kDone;
}

}  // namespace

Command serve_command() {
  Command command{
      "serve",
      "Schedule the pods that name Wattle on a Kubernetes cluster",
      "wattle serve --kubeconfig ~/.kube/config",
      {{"--kubeconfig", "FILE", "The API server and credentials", true},
       {"--cluster", "FILE", "Take the wiring from this file, not from node labels"},
       policy_option(),
       {"--outages", "FILE", "Maintenance to plan around: a CSV of event,nodes,start,duration"}},
      serve};
  std::ranges::move(listening_options(), std::back_inserter(command.options));
  return command;
}

}  // namespace wattle
