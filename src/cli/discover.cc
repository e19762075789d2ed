#include <algorithm>

#include "base/text.h"
#include "cli/command.h"
#include "cluster/catalogue.h"
#include "discovery/sources.h"
#include "io/console.h"
#include "report/cluster_report.h"

namespace wattle {
namespace {

std::vector<std::string> source_names() {
  std::vector<std::string> names;
  for (const Source& source : sources()) names.emplace_back(source.name);
  return names;
}

NameFilter filter(const Arguments& arguments, const std::string& what) {
  const auto patterns = [&](const std::string& option) {
    return located({option}, "", [&] { return NamePatterns(arguments.all(option)); });
  };
  return {patterns("--" + what), patterns("--exclude-" + what)};
}

int discover(const Arguments& arguments) {
  const std::string name = arguments.text("SOURCE");
  const auto source = std::ranges::find(sources(), lower(name), &Source::name);
  if (source == sources().end())
    throw InputError("unknown source " + quote(name), suggest(name, source_names()));
  DiscoveryOptions options{.hosts = filter(arguments, "hosts"),
                           .adapters = filter(arguments, "adapters")};
  arguments.read("--node-type", options.node_type, builtin_node_type);
  std::vector<TextFile> files;
  for (const std::string& path : arguments.all("FILE")) files.push_back(read_text_file(path));

  if (files.empty() && !source->reads_this_machine) {
    throw InputError("no file is given", "name the saved output, or - for standard input");
  }
  Warnings warnings;
  Cluster cluster = source->discover(files, options, warnings);
  apply_layout_option(arguments, cluster, warnings);
  warn(warnings);
  write_cluster(arguments, cluster);
  note("Found " + cluster_headline(cluster) + ".");
  return kDone;
}

}  // namespace

Command discover_command() {
  return {
      "discover",
      "Make a cluster file from a fabric dump, a table of nodes or one node's layout",
      "wattle discover ibnetdiscover fabric.txt --node-type dgx-h100 -o cluster.yaml",
      {{"SOURCE", "NAME", "One of " + join(source_names()), true},
       {"FILE", "FILE", "Saved output, one file for each subnet; - is standard input", false, true},
       {"--node-type", "TYPE", "One of " + join(builtin_node_type_names())},
       {"--hosts", "PATTERN", "Keep only these hosts: 'gpu-*' or 'gpu-[01-16]'", false, true},
       {"--exclude-hosts", "PATTERN", "Leave out these hosts", false, true},
       {"--adapters", "PATTERN", "Use only these adapters: 'mlx5_[0-3]'", false, true},
       {"--exclude-adapters", "PATTERN", "Leave out these adapters, such as those for storage",
        false, true},
       layout_option(),
       output_option(),
       json_option()},
      discover};
}

}  // namespace wattle
