#pragma once

#include "cli/replay_inputs.h"
#include "cli/report_file.h"

namespace wattle {

// The replays of `simulate` and `compare`, charted if --report asks for it.
class ReportedReplays {
 public:
  // Reads the files that the options name. `arguments` must outlive it.
  explicit ReportedReplays(const Arguments& arguments)
      : arguments_(arguments), file_(arguments), inputs_(arguments) {}

  [[nodiscard]] Policy policy(const std::string& name) const { return inputs_.policy(name); }
  // As `ReplayInputs::run`.
  ReplayResult run(const Policy& policy, const std::string& schedule_path,
                   const std::string& energy_path = "");
  void write_report();

 private:
  const Arguments& arguments_;
  ReportFile file_;
  ReplayInputs inputs_;
  Value replays_ = Value::list();
};

}  // namespace wattle
