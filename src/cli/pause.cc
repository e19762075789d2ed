// `wattle pause` and `wattle resume`.
#include "base/text.h"
#include "cli/server_access.h"
#include "io/console.h"

namespace wattle {
namespace {

int switch_over(const Arguments& arguments, const std::string& route) {
  const Value status =
      ask_server(arguments, {"POST", route + "?what=" + url_escape(arguments.text("WHAT", "all"))});
  std::vector<std::string> paused;
  for (const Value& item : status["paused"].items()) {
    if (item.text() == "true" && item.key() != "released")
      paused.push_back(item.key() == "all" ? "all decisions" : item.key());
  }
  print(arguments.has("--json") ? to_json(status)
        : paused.empty()        ? "Nothing is paused.\n"
                                : "Paused: " + join(paused) + ".\n");
  if (route == "/v1/resume" && !paused.empty()) note("Jobs may start again.");
  return kDone;
}

std::vector<Option> switch_options() {
  std::vector<Option> options = server_options();
  options.push_back({"WHAT", "NAME", "preemption, caps or all (the default)"});
  options.push_back(json_option());
  return options;
}

}  // namespace

Command pause_command() {
  return {"pause", "Stop a server's preemption, its caps or all its decisions",
          "wattle pause preemption", switch_options(),
          [](const Arguments& arguments) { return switch_over(arguments, "/v1/pause"); }};
}

Command resume_command() {
  return {"resume", "Undo wattle pause", "wattle resume", switch_options(),
          [](const Arguments& arguments) { return switch_over(arguments, "/v1/resume"); }};
}

}  // namespace wattle
