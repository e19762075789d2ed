#include "base/statistics.h"

#include <algorithm>
#include <numeric>

namespace wattle {

Distribution summarize(std::vector<double> sample) {
  if (sample.empty()) return {};
  std::ranges::sort(sample);
  const auto percentile = [&](std::size_t percent) {
    return sample[(sample.size() * percent + 99) / 100 - 1];
  };
  const double sum = std::accumulate(sample.begin(), sample.end(), 0.0);
  return {.mean = sum / static_cast<double>(sample.size()),
          .p50 = percentile(50),
          .p95 = percentile(95),
          .p99 = percentile(99),
          .max = sample.back()};
}

}  // namespace wattle
