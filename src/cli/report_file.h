#pragma once

#include <optional>
#include <string>

#include "cli/command.h"
#include "io/file.h"
#include "io/value.h"

namespace wattle {

Option report_option();

// The file of --report.
class ReportFile {
 public:
  // Throws InputError, before any work, if it cannot be written.
  explicit ReportFile(const Arguments& arguments);

  [[nodiscard]] bool is_wanted() const { return file_.has_value(); }
  // Requires that it is wanted.
  void write(const std::string& kind, Value data);

 private:
  std::optional<OutputFile> file_;
};

// The names of --cluster and --trace without their folders, as the first fields of a report.
Value input_names(const Arguments& arguments);

}  // namespace wattle
