#include "io/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace wattle {

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_in_parallel(int tasks, int threads, const std::function<void(int)>& task) {
  std::vector<std::exception_ptr> failures(tasks);
  std::atomic<int> next = 0;
  const auto work = [&] {
    for (int index = next++; index < tasks; index = next++) {
      try {
        task(index);
      } catch (...) {
        failures[index] = std::current_exception();
        next = tasks;
      }
    }
  };
  {
    std::vector<std::jthread> others;
    for (int i = 1; i < std::min(tasks, threads); ++i) others.emplace_back(work);
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace wattle
