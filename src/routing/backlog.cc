#include "routing/backlog.h"

namespace wattle::routing {

void Backlog::expire(Seconds now) {
  while (!entries_.empty() && !entries_[0].watched && first_started_ + entries_[0].length <= now) {
    first_started_ += entries_[0].length;
    total_ -= entries_[0].length;
    start_seen_ = false;
    entries_.pop_front();
  }
}

void Backlog::add(Seconds now, std::int64_t request, Seconds length, bool watched) {
  expire(now);
  if (entries_.empty()) {
    first_started_ = now;
    total_ = 0;
    start_seen_ = true;
  }
  entries_.push_back({request, length, watched});
  total_ += length;
}

std::optional<Seconds> Backlog::remove(Seconds now, std::int64_t request) {
  expire(now);
  const auto entry = std::ranges::lower_bound(entries_, request, {}, &Entry::request);
  if (entry == entries_.end() || entry->request != request) return std::nullopt;
  const bool first = entry == entries_.begin();
  const bool timed = first && start_seen_ && entry->watched;
  const Seconds spent = now - first_started_;
  total_ -= entry->length;
  entries_.erase(entry);
  if (first) first_started_ = now;
  start_seen_ = first;
  return timed ? std::optional(spent) : std::nullopt;
}

WaitForecast Backlog::forecast() const {
  if (entries_.empty()) return {};
  const Entry& first = entries_[0];
  return {first_started_ + first.length, std::max(total_ - first.length, 0.0), first.watched};
}

}  // namespace wattle::routing
