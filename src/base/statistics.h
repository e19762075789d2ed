#pragma once

#include <vector>

namespace wattle {

// Percentiles are nearest-rank. Everything is 0 for an empty sample.
struct Distribution {
  double mean = 0;
  double p50 = 0;
  double p95 = 0;
  double p99 = 0;
  double max = 0;
};

Distribution summarize(std::vector<double> sample);

}  // namespace wattle
