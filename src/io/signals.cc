#include "io/signals.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace wattle {
namespace {

std::array<std::atomic<const char*>, 8> doomed_files;
std::atomic<bool> stopping;

void handle(int signal, void (*handler)(int)) { static_cast<void>(std::signal(signal, handler)); }

void remove_files_and_die(int signal) {
  for (const auto& file : doomed_files) {
    if (const char* path = file) unlink(path);
  }
  handle(signal, SIG_DFL);
  static_cast<void>(std::raise(signal));
}

void replace_entry(const char* old_path, const char* new_path) {
  for (auto& file : doomed_files) {
    if (const char* expected = old_path; file.compare_exchange_strong(expected, new_path)) return;
  }
}

}  // namespace

void remove_on_signal(const char* path) {
  replace_entry(nullptr, path);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGQUIT, SIGABRT, SIGXCPU}) {
    // One that is ignored, as under nohup, or handled already stays so.
    struct sigaction old{};
    sigaction(signal, nullptr, &old);
    if (old.sa_handler == SIG_DFL) handle(signal, remove_files_and_die);
  }
  // A write past ulimit -f then fails as on a full disk.
  handle(SIGXFSZ, SIG_IGN);
}

void keep_on_signal(const char* path) { replace_entry(path, nullptr); }

void stop_gently_on_signal() {
  for (const int signal : {SIGINT, SIGTERM}) handle(signal, [](int) { stopping = true; });
  handle(SIGPIPE, SIG_IGN);
}

bool stop_requested() { return stopping; }

}  // namespace wattle
