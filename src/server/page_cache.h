#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/routes.h"

namespace wattle {

// Lets any number of viewers share answers, and holds the time that the loop spends on refreshing
// them to a twentieth. A question that is new is always answered.
class PageCache {
 public:
  // `loop` must outlive it.
  explicit PageCache(Loop& loop) : loop_(loop) {}

  // Runs on the loop. A null value is a 404.
  using Make = std::function<Value(const wattle::Call&)>;
  Page answer(const wattle::Call& call, const Make& make);

 private:
  struct Entry {
    std::mutex making;
    Page page;
    Time made{};
    Time asked{};
  };
  std::shared_ptr<Entry> entry_for(const wattle::Call& call);
  bool may_refresh(Duration age);
  void charge(std::chrono::nanoseconds cost);

  Loop& loop_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  std::chrono::steady_clock::time_point paid_off_;
};

}  // namespace wattle
