#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/checkup.h"
#include "telemetry/poller.h"

namespace wattle::doctor {

// What a server would be started with. Whatever is empty is not checked.
struct Setup {
  std::optional<std::string> kubeconfig;  // an empty path: the pod's own account
  std::string lease_space;
  bool uses_slurm = false;
  bool schedules = true;
  bool writes = true;  // false in a dry run
  std::string cluster_file;
  std::string config_file;
  bool scans_fabric = false;
  std::vector<TelemetrySource> telemetry;
  std::string nvml_library;
  std::string policy;
  std::string state_folder;
  std::vector<std::string> secret_files;
};

// Changes nothing, and asks only what `setup` names.
Checkup examine(const Setup& setup);

}  // namespace wattle::doctor
