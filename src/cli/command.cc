#include "cli/command.h"

#include "files/cluster_file.h"
#include "io/console.h"

namespace wattle {

void Arguments::read_integer(const std::string& name, int& target, int least, int most) const {
  read(name, target, [&](std::string_view text) { return parse_integer(text, least, most); });
}

Option json_option() { return {"--json", "", "Print one JSON document"}; }

Option output_option() {
  return {.name = "--output",
          .placeholder = "FILE",
          .help = "Write here, not to standard output",
          .short_name = "-o"};
}

Option cluster_option() { return {"--cluster", "FILE", "The cluster file", true}; }

std::shared_ptr<const Cluster> load_cluster(const std::string& path) {
  return std::make_shared<const Cluster>(read_cluster(read_text_file(path)));
}

void write_cluster(const Arguments& arguments, const Cluster& cluster) {
  const std::string path = arguments.text("--output", "-");
  if (path != "-")
    write_output(path,
                 path.ends_with(".json") ? cluster_to_json(cluster) : cluster_to_yaml(cluster));
  if (arguments.has("--json")) {
    print(cluster_to_json(cluster));
  } else if (path == "-") {
    print(cluster_to_yaml(cluster));
  }
}

}  // namespace wattle
