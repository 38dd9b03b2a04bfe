#include "analyse/busy_time.h"

#include <algorithm>

namespace gshim::analyse {

void BusyTime::advance(events::Time time) {
  if (recent_.size() < fold_at_size_) return;
  fold_before(time);
  fold_at_size_ = std::max<size_t>(4096, recent_.size() * 3 / 2);
}

uint64_t BusyTime::total() {
  fold_before(INT64_MAX);
  return total_;
}

void BusyTime::fold_before(events::Time time) {
  using events::Interval;
  const auto earlier = [](const Interval& left, const Interval& right) { return left.start < right.start; };
  // They come nearly in order.
  const auto unsorted = std::is_sorted_until(recent_.begin(), recent_.end(), earlier);
  std::stable_sort(unsorted, recent_.end(), earlier);
  std::inplace_merge(recent_.begin(), unsorted, recent_.end(), earlier);
  const auto settled_end = std::lower_bound(recent_.begin(), recent_.end(), Interval{time, time}, earlier);
  std::for_each(recent_.begin(), settled_end, [&](const Interval& interval) {
    if (interval.end <= covered_until_) return;
    total_ += Interval{std::max(interval.start, covered_until_), interval.end}.duration();
    covered_until_ = interval.end;
  });
  recent_.erase(recent_.begin(), settled_end);
}

}  // namespace gshim::analyse
