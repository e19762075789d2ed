#include "server/power_routes.h"

namespace wattle {
namespace {

Value body_of(const Call& call) { return json_body(call, "see docs/power.md"); }

}  // namespace

Routes power_routes(Loop& loop, PowerService& power, const std::string& agent_token) {
  const auto status = [&](const Call& call) {
    const std::string node = call.parameter("node");
    return json_page(node.empty() ? power.status(loop.core())
                                  : power.node_status(loop.core(), node));
  };
  const auto change = [&](const Call& call) {
    power.change_limits(loop.core(), body_of(call));
    return json_page(power.status(loop.core()));
  };
  // A report is read on the connection's thread, since there may be thousands a second.
  const auto agent = [&loop, &power, agent_token](const Call& call) {
    if (!bears(call, agent_token))
      return Page{.status = 401, .body = "send the token of the server's --agent-token-file\n"};
    const auto answer = [&loop, &power, report = report_from_json(body_of(call))](const Call&) {
      Page page = json_page(lease_json(power.answer(loop.core(), report)));
      // Behind a Kubernetes Service, the agent's next connection goes to the leader.
      if (!loop.core().is_in_charge()) page.headers["Connection"] = "close";
      return page;
    };
    return on_loop(loop, answer)({});
  };
  const auto release = [&loop](const Call&) {
    loop.core().set_pause({true, true, true, true});
    return json_page(pause_json(loop.core().pause()));
  };
  return {{"POST", "/v1/power/release", Access::kOperator, on_loop(loop, release)},
          {"GET", "/v1/power", Access::kReader, on_loop(loop, status)},
          {"GET", "/v1/power/speeds", Access::kReader,
           on_loop(loop, [&](const Call&) { return json_page(power.speeds()); })},
          {"POST", "/v1/power/limits", Access::kOperator, on_loop(loop, change)},
          {"POST", kAgentPath, Access::kAnyone, agent}};
}

}  // namespace wattle
