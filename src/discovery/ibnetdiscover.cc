#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cluster/cluster_builder.h"
#include "discovery/ibnetdiscover_dump.h"
#include "discovery/sources.h"
#include "discovery/wiring.h"

namespace wattle {
namespace {

using Device = InfinibandDump::Device;
using SwitchIndexes = std::map<std::uint64_t, int>;

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= 64 && std::ranges::all_of(name, [](char c) {
    return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.';
  });
}

// "MF0;leaf1:MQM9701/U1" is leaf1, and a director's "MF0;core:MCS8500/L01/U1" is core-L01.
std::string switch_name(std::string_view description) {
  if (!description.starts_with("MF0;")) return std::string(description);
  const auto parts = words(description.substr(4), ":/");
  if (parts.empty()) return "";
  return parts.size() == 4 ? fmt::format("{}-{}", parts[0], parts[2]) : std::string(parts[0]);
}

SwitchIndexes add_switches(const InfinibandDump& dump, Wiring& wiring) {
  SwitchIndexes indexes;
  std::map<std::string, int> uses;
  for (const auto& [guid, device] : dump.devices) {
    if (!device.is_switch) continue;
    indexes.emplace(guid, count_of(indexes));
    ++uses[switch_name(device.description)];
  }
  for (const auto& [guid, index] : indexes) {
    const Device& device = dump.devices.at(guid);
    Wiring::Switch entry{switch_name(device.description)};
    if (!is_plain_name(entry.name) || uses[entry.name] > 1)
      entry.name = fmt::format("S-{:016x}", guid);
    std::set<int> neighbours;
    for (const auto& [port, peer] : device.peers) {
      if (peer != guid && indexes.contains(peer)) neighbours.insert(indexes.at(peer));
    }
    entry.neighbours.assign(neighbours.begin(), neighbours.end());
    wiring.switches.push_back(std::move(entry));
  }
  return indexes;
}

// An adapter keeps its maker's description until its host boots and writes "host mlx5_0" there.
bool is_factory_description(std::string_view description) {
  constexpr std::array<std::string_view, 6> kMakers{" mellanox",   " connectx",     "qlogic ",
                                                    " infinihost", " technologies", " bluefield"};
  const std::string text = lower(description);
  const auto parts = words(text);
  return parts.empty() || !is_plain_name(parts[0]) ||
         std::ranges::any_of(kMakers,
                             [&](std::string_view maker) { return contains(text, maker); });
}

struct Skipped {
  int aggregation_nodes = 0;
  int unnamed = 0;
  int localhost = 0;
  int filtered = 0;
  std::set<std::string> same_names;

  void report(Warnings& warnings) const {
    const auto add = [&](int count, std::string_view noun, std::string_view why) {
      if (count > 0) warnings.push_back(fmt::format("skipped {}{}", counted(count, noun), why));
    };
    add(unnamed, "unnamed adapter",
        ": their hosts are down, or have not set a node description (rdma-ndd does)");
    add(localhost, "adapter", " on a host that calls itself localhost: give it a host name");
    add(aggregation_nodes, "aggregation node", " inside switches");
    add(filtered, "adapter", " that the filters leave out");
    if (same_names.empty()) return;
    const std::vector<std::string> names(same_names.begin(), same_names.end());
    warnings.push_back("several machines seem to share one host name, and count as one: " +
                       some_of(names));
  }
};

Skipped add_hosts(const InfinibandDump& dump, const SwitchIndexes& switches,
                  const DiscoveryOptions& options, Wiring& wiring) {
  Skipped skipped;
  std::map<std::string, std::vector<int>, NaturalOrder> cables;
  std::set<std::pair<std::string_view, int>> ports;
  for (const auto& [guid, device] : dump.devices) {
    if (device.is_switch) continue;
    const auto parts = words(device.description);
    const std::string host(parts.empty() ? "" : parts[0]);
    if (contains(device.description, "Aggregation Node")) {
      ++skipped.aggregation_nodes;
    } else if (is_factory_description(device.description)) {
      ++skipped.unnamed;
    } else if (host == "localhost" || host.starts_with("localhost.")) {
      ++skipped.localhost;
    } else if (!options.hosts.keeps(host) ||
               !options.adapters.keeps(std::string(parts.size() > 1 ? parts[1] : ""))) {
      ++skipped.filtered;
    } else {
      for (const auto& [port, peer] : device.peers) {
        if (switches.contains(peer)) cables[host].push_back(switches.at(peer));
        if (parts.size() > 1 && !ports.emplace(device.description, port).second)
          skipped.same_names.insert(host);
      }
    }
  }
  for (auto& [name, cabled] : cables) wiring.hosts.push_back({name, std::move(cabled)});
  return skipped;
}

// "gpu-017" and "gpu-2" both give "gpu-#".
std::string name_pattern(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (!is_digit(c) || !pattern.ends_with('#')) pattern += is_digit(c) ? '#' : c;
  }
  return pattern;
}

// A management host has at most half the cables of most hosts in its domain, and is named unlike
// any host that has more. A compute node that lost cables is still named like the others.
std::vector<bool> find_management_hosts(const Wiring& wiring,
                                        const std::vector<std::vector<std::string>>& paths) {
  std::map<std::string_view, std::vector<int>> cables_in_domain;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    cables_in_domain[paths[i][0]].push_back(count_of(wiring.hosts[i].switches));
  }
  for (auto& [domain, cables] : cables_in_domain) std::ranges::sort(cables);

  std::vector<bool> management(paths.size());
  std::set<std::string> compute_patterns;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const std::vector<int>& cables = cables_in_domain[paths[i][0]];
    const int usual = cables[(cables.size() - 1) / 2];
    management[i] = usual >= 4 && 2 * count_of(wiring.hosts[i].switches) <= usual;
    if (!management[i]) compute_patterns.insert(name_pattern(wiring.hosts[i].name));
  }
  for (std::size_t i = 0; i < paths.size(); ++i) {
    management[i] = management[i] && !compute_patterns.contains(name_pattern(wiring.hosts[i].name));
  }
  return management;
}

}  // namespace

Cluster discover_ibnetdiscover(std::span<const TextFile> files, const DiscoveryOptions& options,
                               Warnings& warnings) {
  InfinibandDump dump;
  for (const TextFile& file : files) read_infiniband_dump(file, dump, warnings);
  Wiring wiring;
  const Skipped skipped = add_hosts(dump, add_switches(dump, wiring), options, wiring);
  if (wiring.hosts.empty()) {
    throw InputError(
        {files.front().name},
        fmt::format("no named host is cabled to a switch ({} have no host name, and the filters "
                    "leave out {})",
                    counted(skipped.unnamed + skipped.localhost, "adapter"), skipped.filtered),
        skipped.filtered > 0
            ? "widen the filters"
            : "have each host set its node description, as rdma-ndd does, and save the dump again");
  }
  skipped.report(warnings);

  const auto paths = fold_wiring(wiring, warnings);
  const std::vector<bool> management = find_management_hosts(wiring, paths);
  std::vector<std::string> left_out;
  ClusterBuilder builder;
  const NodeTypeId type = builder.add_type(assumed_node_type(options, warnings));
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const std::string& name = wiring.hosts[i].name;
    if (management[i] && options.hosts.only.empty()) {
      left_out.push_back(name);
    } else {
      located({files.front().name}, "", [&] { builder.add_node({name, type, paths[i]}); });
    }
  }
  if (!left_out.empty()) {
    warnings.push_back(fmt::format(
        "skipped {}, by their few cables and other names: {}; keep them with --hosts '*'",
        counted(count_of(left_out), "management host"), some_of(left_out)));
  }
  return builder.take();
}

}  // namespace wattle
