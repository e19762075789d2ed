#include "cli/report_file.h"

#include <filesystem>

#include "report/html_report.h"

namespace wattle {

Option report_option() {
  return {"--report", "FILE", "Also write the finding and its charts as one HTML file"};
}

ReportFile::ReportFile(const Arguments& arguments) {
  if (!arguments.has("--report")) return;
  const std::string path = arguments.text("--report");
  if (path.empty() || path == "-")
    throw InputError({"--report"}, "the text goes to standard output", "name a file");
  file_.emplace(path);
}

void ReportFile::write(const std::string& kind, Value data) {
  file_->write(html_report(kind, std::move(data)));
  file_->commit();
}

Value input_names(const Arguments& arguments) {
  const auto name = [&](const char* option) {
    return std::filesystem::path(arguments.text(option)).filename().string();
  };
  return Value::map({{"cluster", name("--cluster")}, {"trace", name("--trace")}});
}

}  // namespace wattle
