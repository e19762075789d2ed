#include "server/page_cache.h"

#include "io/clock.h"
#include "io/http_client.h"

namespace wattle {
namespace {

constexpr Duration kPageIsFresh = std::chrono::milliseconds(500);
// Past this, a page is made again whatever it costs, so that none starves.
constexpr Duration kPageIsTooOld = std::chrono::seconds(30);
constexpr std::size_t kMostCachedPages = 128;
constexpr int kLoopTimeOverPageTime = 20;

}  // namespace

std::shared_ptr<PageCache::Entry> PageCache::entry_for(const Call& call) {
  std::string key = call.path;
  for (const auto& [name, value] : call.query)
    key += "&" + url_escape(name) + "=" + url_escape(value);
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= kMostCachedPages && !entries_.contains(key))
    entries_.erase(std::ranges::min_element(entries_, {},
                                            [](const auto& entry) { return entry.second->asked; }));
  std::shared_ptr<Entry>& entry = entries_[key];
  if (!entry) entry = std::make_shared<Entry>();
  entry->asked = wall_time();
  return entry;
}

bool PageCache::may_refresh(Duration age) {
  const std::scoped_lock lock(mutex_);
  // The older a page, the more debt it may run up, so that pages take turns.
  return age >= kPageIsTooOld ||
         (age >= kPageIsFresh && paid_off_ <= std::chrono::steady_clock::now() + age / 2);
}

void PageCache::charge(std::chrono::nanoseconds cost) {
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  paid_off_ =
      std::min(std::max(paid_off_, now) + kLoopTimeOverPageTime * cost, now + kPageIsTooOld);
}

Page PageCache::answer(const Call& call, const Make& make) {
  const std::shared_ptr<Entry> entry = entry_for(call);
  const std::scoped_lock lock(entry->making);
  if (may_refresh(wall_time() - entry->made)) {
    // The loop may come to the task after this call has given up, so they share the document.
    const auto document = std::make_shared<Value>();
    Page page = on_loop(loop_, [this, make, document](const Call& same) {
      if (!loop_.driver().status().current)
        return Page{.status = 503, .body = "waiting for the cluster's nodes and jobs\n"};
      const auto began = std::chrono::steady_clock::now();
      *document = make(same);
      charge(std::chrono::steady_clock::now() - began);
      return document->is_null() ? Page{.status = 404, .body = "there is no such job\n"} : Page();
    })(call);
    if (page.status != 200) return page;
    entry->page = {.content_type = "application/json", .body = to_compact_json(*document)};
    entry->made = wall_time();
  }
  Page page = entry->page;
  page.headers["Age"] =
      std::to_string(std::chrono::floor<std::chrono::seconds>(wall_time() - entry->made).count());
  page.headers["Cache-Control"] = "no-store";
  return page;
}

}  // namespace wattle
