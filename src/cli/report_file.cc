#include "cli/report_file.h"

#include <filesystem>

#include "report/html_report.h"
#include "report/replay_charts.h"

namespace wattle {

Option report_option() {
  return {"--report", "FILE", "Also write the finding and its charts as one HTML file"};
}

ReportFile::ReportFile(const Arguments& arguments) : arguments_(arguments) {
  if (!arguments.has("--report")) return;
  const std::string path = arguments.text("--report");
  if (path.empty() || path == "-")
    throw InputError({"--report"}, "the text goes to standard output", "name a file");
  file_.emplace(path);
}

void ReportFile::write(const std::string& kind, Value data) {
  if (!file_) return;
  file_->write(html_report(kind, std::move(data)));
  file_->commit();
}

ReplayResult ReportFile::run(ReplayInputs& inputs, const Policy& policy,
                             const std::string& schedule_path, const std::string& energy_path) {
  if (!file_) return inputs.run(policy, schedule_path, energy_path);
  Timeline timeline;
  Value waits;
  const ReplayOptions plain = inputs.options();
  inputs.options().on_span = [&](const ReplaySpan& span) { timeline.add(span); };
  inputs.options().on_outcome = [&](const Outcome& outcome) {
    waits = wait_percentiles_json(inputs.trace(), outcome);
  };
  ReplayResult result = inputs.run(policy, schedule_path, energy_path);
  inputs.options() = plain;

  Value json = replay_json(result);
  // It has an entry for each user, and is not drawn.
  json.set("energy", json["energy"]).set("by_team", {});
  json.add("timeline", timeline.json());
  json.add("wait_percentiles_s", std::move(waits));
  json.add("load_curve", load_curve_json(inputs.cluster(), inputs.trace(), policy, plain));
  replays_.add(std::move(json));
  return result;
}

void ReportFile::write_replays() {
  const auto name = [&](const char* option) {
    return std::filesystem::path(arguments_.text(option)).filename().string();
  };
  write("replay",
        Value::map(
            {{"cluster", name("--cluster")}, {"trace", name("--trace")}, {"replays", replays_}}));
}

}  // namespace wattle
