#include "scheduler/fences.h"

namespace wattle {
namespace {

constexpr int kFirstReservationBit = 3;
constexpr int kFirstWindowBit = kFirstReservationBit + kMostReservations;
constexpr int kMarkedWindows = 32 - kFirstWindowBit;

}  // namespace

void Fences::attach(Ledger& ledger, PowerLedger& power) {
  power_ = &power;
  ledger_ = &ledger;
  reservations_.clear();
  for (MaintenanceWindow& window : windows_) window = {std::move(window.plan)};
  mark_windows();
}

void Fences::mark(const std::vector<NodeId>& nodes, Marks marks, bool on) {
  for (const NodeId node : nodes) ledger_->mark(node, marks, on);
}

Marks Fences::barred(const Claim& claim, Time now) const {
  Marks marks = kUnavailable | kHeld;
  for (const Reservation& reservation : reservations_) {
    if (reservation.job == claim.id) break;
    if (claim.priority > reservation.priority && reservation.due > now) continue;
    const bool slipped = has_slipped(reservation, now);
    const Duration gap = reservation.start - now;
    const bool can_yield = claim.preemptible && claim.priority <= reservation.priority &&
                           policy_.preemption.min_run_time <= gap;
    if (!can_yield && (slipped ? claim.limit : claim.estimate) > gap) marks |= reservation.mark;
  }
  for (const MaintenanceWindow& window : windows_) {
    if (window.mark == 0) break;
    const Duration gap = window.plan.start - now;
    const bool can_yield = claim.preemptible && policy_.preemption.min_run_time <= gap;
    const bool ends_first = (claim.limit < kNever ? claim.limit : claim.estimate) <= gap;
    if (gap <= Duration::zero() || !(can_yield || ends_first)) marks |= window.mark;
  }
  return marks;
}

Marks Fences::reserved_ahead_of(JobId job) const {
  Marks marks = 0;
  for (const Reservation& reservation : reservations_) {
    if (reservation.job == job) break;
    marks |= reservation.mark;
  }
  return marks;
}

const Reservation* Fences::reservation_of(JobId job) const {
  const auto found = std::ranges::find(reservations_, job, &Reservation::job);
  return found == reservations_.end() ? nullptr : &*found;
}

void Fences::reserve(Reservation reservation, Time now) {
  const auto own = std::ranges::find(reservations_, reservation.job, &Reservation::job);
  reservation.planned = now;
  reservation.promised = own == reservations_.end() ? reservation.start : own->promised;
  if (own != reservations_.end()) {
    reservation.mark = own->mark;
    if (reservation.allocation != own->allocation) {
      mark(own->allocation.nodes(), own->mark, false);
      mark(reservation.allocation.nodes(), own->mark, true);
    }
    power_->promise(reservation.job, own->mark, reservation.power);
    *own = std::move(reservation);
    return;
  }
  const Marks taken = reserved_ahead_of({}) >> kFirstReservationBit;
  reservation.mark = Marks{1} << (kFirstReservationBit + std::countr_one(taken));
  mark(reservation.allocation.nodes(), reservation.mark, true);
  power_->promise(reservation.job, reservation.mark, reservation.power);
  const auto junior = std::ranges::find_if(reservations_, [&](const Reservation& other) {
    return seniority(reservation.priority, reservation.due, now) <
           seniority(other.priority, other.due, now);
  });
  reservations_.insert(junior, std::move(reservation));
}

bool Fences::release(JobId job) {
  const auto own = std::ranges::find(reservations_, job, &Reservation::job);
  if (own == reservations_.end()) return false;
  mark(own->allocation.nodes(), own->mark, false);
  power_->promise(job, 0, {});
  reservations_.erase(own);
  return true;
}

bool Fences::sort_by_seniority(Time now) {
  const auto key = [&](const Reservation& one) { return seniority(one.priority, one.due, now); };
  if (std::ranges::is_sorted(reservations_, {}, key)) return false;
  std::ranges::stable_sort(reservations_, {}, key);
  return true;
}

void Fences::add_window(MaintenancePlanned plan) {
  const auto later = std::ranges::find_if(
      windows_, [&](const auto& window) { return window.plan.start > plan.start; });
  windows_.insert(later, {std::move(plan)});
  mark_windows();
}

bool Fences::drop_past_windows(Time now) {
  const auto dropped = std::erase_if(windows_, [&](const MaintenanceWindow& window) {
    if (window.plan.end <= now) mark(window.nodes, window.mark, false);
    return window.plan.end <= now;
  });
  if (dropped > 0) mark_windows();
  return dropped > 0;
}

void Fences::mark_windows() {
  if (windows_.empty()) return;
  for (MaintenanceWindow& window : windows_) {
    mark(window.nodes, std::exchange(window.mark, 0), false);
    window.nodes.clear();
  }
  const auto ids = ledger_->cluster().nodes_by_name();
  for (int i = 0; i < std::min(count_of(windows_), kMarkedWindows); ++i) {
    MaintenanceWindow& window = windows_[i];
    for (const std::string& name : window.plan.nodes) {
      if (const auto node = ids.find(name); node != ids.end()) window.nodes.push_back(node->second);
    }
    window.mark = Marks{1} << (kFirstWindowBit + i);
    mark(window.nodes, window.mark, true);
  }
}

}  // namespace wattle
