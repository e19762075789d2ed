#include "server/page_cache.h"

#include "io/clock.h"
#include "io/http_client.h"

namespace wattle {
namespace {

constexpr Duration kPageIsFresh = std::chrono::milliseconds(500);
// Past this, a page is made again whatever it costs, so that none starves.
constexpr Duration kPageIsTooOld = std::chrono::seconds(30);
// For the loop, before the last answer is given instead.
constexpr Duration kPatienceWithAPage = std::chrono::milliseconds(400);
constexpr std::size_t kMostCachedPages = 128;
constexpr int kLoopTimeOverPageTime = 20;

std::string cache_key(const Call& call) {
  std::string key = call.path;
  for (const auto& [name, value] : call.query)
    key += "&" + url_escape(name) + "=" + url_escape(value);
  return key;
}

}  // namespace

// The loop makes the document, and the first viewer's thread its text.
struct PageCache::Answer {
  Page page;
  Value document;
  Time made = wall_time();
  std::once_flag written;

  [[nodiscard]] Duration age() const { return wall_time() - made; }
  Page to_page() {
    std::call_once(written, [this] {
      if (page.status == 200) page.body = to_compact_json(std::exchange(document, {}));
    });
    Page copy = page;
    copy.headers["Age"] = std::to_string(std::chrono::floor<std::chrono::seconds>(age()).count());
    copy.headers["Cache-Control"] = "no-store";
    return copy;
  }
};

PageCache::Entry& PageCache::entry_for(const std::string& key) {
  if (entries_.size() >= kMostCachedPages && !entries_.contains(key)) {
    entries_.erase(std::ranges::min_element(entries_, {},
                                            [](const auto& entry) { return entry.second.asked; }));
  }
  Entry& entry = entries_[key];
  entry.asked = wall_time();
  return entry;
}

bool PageCache::is_due(const Entry& entry) const {
  if (entry.next.valid()) return false;
  const Duration age = entry.last ? entry.last->age() : kPageIsTooOld;
  // The older a page, the more debt it may run up, so that pages take turns.
  return age >= kPageIsTooOld ||
         (age >= kPageIsFresh && paid_off_ <= std::chrono::steady_clock::now() + age / 2);
}

void PageCache::keep(const std::string& key, const SharedAnswer& answer,
                     std::chrono::nanoseconds cost) {
  const auto now = std::chrono::steady_clock::now();
  paid_off_ =
      std::min(std::max(paid_off_, now) + kLoopTimeOverPageTime * cost, now + kPageIsTooOld);
  Entry& entry = entry_for(key);
  entry.next = {};
  entry.last = answer->page.status == 200 ? answer : nullptr;
}

PageCache::SharedAnswer PageCache::make_answer(const Call& call, const Make& make) {
  auto answer = std::make_shared<Answer>();
  answer->page = guarded_answer(call, [&](const Call&) {
    if (!loop_.driver().status().current) return not_current_page();
    answer->document = make(call);
    return answer->document.is_null() ? Page{.status = 404, .body = "there is no such job\n"}
                                      : Page{.content_type = "application/json"};
  });
  return answer;
}

std::shared_future<PageCache::SharedAnswer> PageCache::ask_loop(const std::string& key,
                                                                const Call& call,
                                                                const Make& make) {
  const auto promise = std::make_shared<std::promise<SharedAnswer>>();
  std::shared_future<SharedAnswer> future = promise->get_future();
  loop_.post([this, key, call, make, promise] {
    const auto began = std::chrono::steady_clock::now();
    const SharedAnswer answer = make_answer(call, make);
    const std::scoped_lock lock(mutex_);
    keep(key, answer, std::chrono::steady_clock::now() - began);
    promise->set_value(answer);
  });
  return future;
}

Page PageCache::answer(const Call& call, const Make& make) {
  const std::string key = cache_key(call);
  std::unique_lock lock(mutex_);
  Entry& shared = entry_for(key);
  if (is_due(shared)) shared.next = ask_loop(key, call, make);
  const Entry entry = shared;
  lock.unlock();

  const bool can_fall_back = entry.last && entry.last->age() < kPageIsTooOld;
  if (entry.next.valid() &&
      entry.next.wait_for(can_fall_back ? kPatienceWithAPage : kPatienceWithTheLoop) ==
          std::future_status::ready)
    return entry.next.get()->to_page();
  return entry.last ? entry.last->to_page() : busy_loop_page();
}

}  // namespace wattle
