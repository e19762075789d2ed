#include <benchmark/benchmark.h>

#include "exact_caps.h"

namespace wattle {
namespace {

// 100,000 GPUs, in jobs of up to this many.
void allocate(benchmark::State& state) {
  std::mt19937 random(1);
  const CapProblem problem =
      random_cap_problem(random, 100'000, 32, static_cast<int>(state.range(0)));
  for (auto _ : state) benchmark::DoNotOptimize(allocate_caps(problem));
  state.counters["jobs"] = static_cast<double>(problem.claims.size());
}
BENCHMARK(allocate)
    ->Name("caps/large")
    ->Arg(1)
    ->Arg(8)
    ->Arg(64)
    ->Arg(1024)
    ->Unit(benchmark::kMillisecond);

void against_exact(benchmark::State& state) {
  std::mt19937 random(1);
  double worst = 0;
  double total = 0;
  for (auto _ : state) {
    const CapProblem problem = random_cap_problem(random, 64, 8, 32);
    const double gap = 1 - throughput(problem, allocate_caps(problem)) / best_throughput(problem);
    worst = std::max(worst, gap);
    total += gap;
  }
  state.counters["worst_gap"] = worst;
  state.counters["mean_gap"] = total / static_cast<double>(state.iterations());
}
BENCHMARK(against_exact)->Name("caps/exact")->Iterations(5000);

}  // namespace
}  // namespace wattle
