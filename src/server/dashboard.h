#pragma once

#include <string>

#include "live/demo_driver.h"
#include "live/observatory.h"
#include "server/page_cache.h"

namespace wattle {

// The dashboard's pages, the API behind them, and the services that keep their figures.
class Dashboard {
 public:
  // Joins the loop's core, before any job does. `demo` may be null, and `router_url` empty. All
  // must outlive it.
  Dashboard(Loop& loop, const PowerService& power, DemoDriver* demo, std::string router_url);

  // A browser then gets the dashboard from `/`, and other clients what they got before.
  void add_to(Routes& routes);

 private:
  void add_api(Routes& routes);
  Page submit(const Call& call);

  Loop& loop_;
  DemoDriver* demo_;
  std::string router_url_;
  JobJournal journal_;
  Observatory observatory_;
  PageCache cache_;
};

}  // namespace wattle
