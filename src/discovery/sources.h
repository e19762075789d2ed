#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "cluster/cluster.h"
#include "io/file.h"
#include "io/pattern.h"

namespace wattle {

struct NameFilter {
  NamePatterns only;  // empty: all
  NamePatterns except;

  [[nodiscard]] bool keeps(const std::string& name) const {
    return (only.empty() || only.matches(name)) && !except.matches(name);
  }
};

struct DiscoveryOptions {
  std::optional<NodeType> node_type;  // for nodes whose source does not say
  NameFilter hosts;
  NameFilter adapters;
};

// Throws InputError, also if it finds no node.
using Discover = Cluster (*)(std::span<const TextFile> files, const DiscoveryOptions& options,
                             Warnings& warnings);

struct Source {
  std::string_view name;
  Discover discover;
  bool reads_this_machine = false;  // when it is given no file
};

std::span<const Source> sources();

Cluster discover_ibnetdiscover(std::span<const TextFile> files, const DiscoveryOptions& options,
                               Warnings& warnings);
Cluster discover_table(std::span<const TextFile> files, const DiscoveryOptions& options,
                       Warnings& warnings);

// The type that the options give, or else a default and a warning that says so.
NodeType assumed_node_type(const DiscoveryOptions& options, Warnings& warnings);

}  // namespace wattle
