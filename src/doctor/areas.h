#pragma once

#include <set>

#include "discovery/sources.h"
#include "doctor/doctor.h"
#include "export/formats.h"

namespace wattle::doctor {

// What the checks of one area tell those of the next.
struct Learned {
  std::optional<Cluster> wiring;  // from the cluster file or the config's sources
  bool has_own_wiring = false;    // even if it could not be read
  std::vector<ExportOptions> exports;
  std::set<std::string> gpu_nodes;
};

void check_fabric(const Setup& setup, Learned& learned, Checkup& checkup);
void check_kubernetes(const Setup& setup, Learned& learned, Checkup& checkup);
void check_slurm(const Setup& setup, Learned& learned, Checkup& checkup);
void check_telemetry(const Setup& setup, const Learned& learned, Checkup& checkup);

Cluster discover_quietly(std::span<const DiscoveryOptions> sources);
// Whether each of a back end's GPU nodes is under a switch: in the site's own wiring if it has one,
// and otherwise in `found`.
Verdict judge_topology(const Cluster& found, const Learned& learned, const std::string& fix);

}  // namespace wattle::doctor
