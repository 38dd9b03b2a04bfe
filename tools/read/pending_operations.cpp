#include "read/pending_operations.h"

#include <algorithm>
#include <utility>

namespace gshim::read {

void PendingOperations::add(events::Operation operation, bool awaits_call, bool awaits_time) {
  if (!awaits_call && !awaits_time) return sink_.on_operation(operation);
  if (pending_.size() >= kMaxPending) give_up_oldest();
  const uint64_t id = operation.id;
  if (awaits_call) awaiting_call_[operation.call.thread].push_back(id);
  pending_.emplace_hint(pending_.end(), id, Pending{std::move(operation), awaits_call, awaits_time});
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
  if (entry->second.awaits_call || entry->second.awaits_time) return;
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
  sink_.on_operation(oldest.operation);
  pending_.erase(pending_.begin());
}

void PendingOperations::finish() {
  while (!pending_.empty()) give_up_oldest();
}

}  // namespace gshim::read
