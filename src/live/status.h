#pragma once

#include <cstdint>

namespace wattle {

struct Status {
  bool current = false;  // whether the nodes and pods are known, so that decisions are being made
  int nodes = 0;
  int gpus = 0;
  int running_jobs = 0;
  int waiting_jobs = 0;
  std::int64_t pods_bound = 0;
};

}  // namespace wattle
