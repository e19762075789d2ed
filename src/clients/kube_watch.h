#pragma once

#include <functional>
#include <string>
#include <unordered_set>

#include "clients/kube_api.h"

namespace wattle {

// Follows one kind of Kubernetes object: lists it, watches it, and lists again if the watch has
// fallen too far behind.
class KubeWatch {
 public:
  struct Listener {
    std::function<void(const Value& object)> changed;
    std::function<void(const std::string& uid)> deleted;
  };

  // `kind` is a core resource such as "pods". `http` must outlive it.
  KubeWatch(HttpClient& http, std::string kind, Listener listener);

  // Starts the next request when it is due. Throws ServiceError if the very first list has failed,
  // since that is most often a mistake in the address or the permissions. Later ones are retried.
  void tick();
  // Whether the listener has all objects, and is being told of changes.
  [[nodiscard]] bool is_current() const { return current_; }

 private:
  void list(const std::string& page);
  void take_page(const Value& page);
  void watch();
  void take_event(std::string_view line);
  void fail(const std::string& cause);

  HttpClient& http_;
  std::string kind_;
  Listener listener_;
  std::string version_;  // empty: list next
  std::unordered_set<std::string> known_;
  std::unordered_set<std::string> listed_;
  std::string first_failure_;
  bool ever_listed_ = false;
  bool current_ = false;
  Time due_{};
  Duration pause_{};
};

}  // namespace wattle
