#pragma once

#include <cstdint>
#include <vector>

#include "read/events.h"

namespace gshim::analyse {

/// The length of the union of intervals that arrive in any order.
class BusyTime {
 public:
  void add(events::Interval interval) { recent_.push_back(interval); }

  /// Promises that no later interval starts before `time`, so that those before it can be forgotten.
  void advance(events::Time time);

  uint64_t total();

 private:
  void fold_before(events::Time time);

  std::vector<events::Interval> recent_;
  size_t fold_at_size_ = 4096;
  events::Time covered_until_ = INT64_MIN;
  uint64_t total_ = 0;
};

}  // namespace gshim::analyse
