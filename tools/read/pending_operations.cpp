#include "read/pending_operations.h"

#include <algorithm>
#include <utility>

namespace gshim::read {
namespace {

void drop_ranges_that_ended_before_launch(events::Operation& operation) {
  operation.scope = events::scope_without(operation.scope, [&](const events::Range& range) {
    return range.state == events::Range::State::Closed && range.time.end < operation.call.time.start;
  });
}

}  // namespace

void PendingOperations::add(events::Operation operation, bool awaits_call, bool awaits_time, bool scope_in_doubt) {
  if (!awaits_call && !awaits_time && !scope_in_doubt) return sink_.on_operation(operation);
  if (pending_.size() >= kMaxPending) give_up_oldest();
  const uint64_t id = operation.id;
  if (awaits_call) awaiting_call_[operation.call.thread].push_back(id);
  if (scope_in_doubt) awaiting_ticks_[1].push_back(id);
  pending_.emplace_hint(pending_.end(), id, Pending{std::move(operation), awaits_call, awaits_time, scope_in_doubt});
}

void PendingOperations::tick() {
  for (const uint64_t id : awaiting_ticks_[0]) {
    const auto entry = pending_.find(id);
    if (entry == pending_.end()) continue;
    drop_ranges_that_ended_before_launch(entry->second.operation);
    entry->second.awaits_ticks = false;
    release_if_whole(entry);
  }
  awaiting_ticks_[0] = std::exchange(awaiting_ticks_[1], {});
}

void PendingOperations::join(const events::Call& call) {
  const auto waiting = awaiting_call_.find(call.thread);
  if (waiting == awaiting_call_.end()) return;
  bool first = true;
  for (const uint64_t id : waiting->second) {
    const auto entry = pending_.find(id);
    if (entry == pending_.end()) continue;
    events::Operation& operation = entry->second.operation;
    // Otherwise its own call was lost, and it keeps the driver's times.
    if (call.time.start <= operation.call.time.start) {
      operation.call = call;
      operation.first_of_call = std::exchange(first, false);
    }
    entry->second.awaits_call = false;
    release_if_whole(entry);
  }
  awaiting_call_.erase(waiting);
}

events::Operation* PendingOperations::awaiting_time(uint64_t id) {
  const auto entry = pending_.find(id);
  return entry != pending_.end() && entry->second.awaits_time ? &entry->second.operation : nullptr;
}

void PendingOperations::settle(uint64_t id) {
  const auto entry = pending_.find(id);
  entry->second.awaits_time = false;
  release_if_whole(entry);
}

void PendingOperations::release_if_whole(Map::iterator entry) {
  if (entry->second.awaits_call || entry->second.awaits_time || entry->second.awaits_ticks) return;
  sink_.on_operation(entry->second.operation);
  pending_.erase(entry);
}

events::Time PendingOperations::earliest_launch(events::Time otherwise) const {
  for (const auto& entry : pending_) otherwise = std::min(otherwise, entry.second.operation.call.time.start);
  return otherwise;
}

void PendingOperations::give_up_oldest() {
  Pending& oldest = pending_.begin()->second;
  if (oldest.awaits_time) {
    const bool damaged = oldest.operation.id < first_undamaged_;
    oldest.operation.untimed = damaged ? events::Untimed::Damaged : events::Untimed::Unfinished;
  }
  if (oldest.awaits_ticks) drop_ranges_that_ended_before_launch(oldest.operation);
  sink_.on_operation(oldest.operation);
  pending_.erase(pending_.begin());
}

void PendingOperations::finish() {
  while (!pending_.empty()) give_up_oldest();
}

}  // namespace gshim::read
