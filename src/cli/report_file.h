#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "cli/replay_inputs.h"
#include "io/file.h"

namespace wattle {

Option report_option();

// The file of --report. Without that option it does nothing.
class ReportFile {
 public:
  // Throws InputError, before any work, if it cannot be written.
  explicit ReportFile(const Arguments& arguments);

  void write(const std::string& kind, Value data);

  // As `inputs.run`, and keeps what `write_replays` draws.
  ReplayResult run(ReplayInputs& inputs, const Policy& policy, const std::string& schedule_path,
                   const std::string& energy_path = "");
  void write_replays();

 private:
  const Arguments& arguments_;
  std::optional<OutputFile> file_;
  Value replays_ = Value::list();
};

}  // namespace wattle
