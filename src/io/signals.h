#pragma once

namespace wattle {

// Has a signal that ends the program delete this file first. `path` must stay valid until it is
// passed to `keep_on_signal`.
void remove_on_signal(const char* path);
void keep_on_signal(const char* path);

// From now on SIGINT and SIGTERM only make `stop_requested` true, and SIGPIPE is ignored.
void stop_gently_on_signal();
bool stop_requested();

}  // namespace wattle
