#pragma once

#include <functional>

namespace wattle {

// The cores that this process may run on.
int usable_cores();

// Calls `task` with each number below `tasks`, on up to `threads` threads, and waits for all.
// Throws what the lowest task that failed threw.
void run_in_parallel(int tasks, int threads, const std::function<void(int)>& task);

}  // namespace wattle
