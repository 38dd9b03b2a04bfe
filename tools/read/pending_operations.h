#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "read/events.h"

namespace gshim::read {

/// Holds each operation until both its enclosing call and its time have been read.
class PendingOperations {
 public:
  /// Far more than the shim has events for. Past it, the oldest are given up.
  static constexpr size_t kMaxPending = 1 << 18;

  explicit PendingOperations(events::Sink& sink) : sink_(sink) {}

  /// With `scope_in_doubt`, another thread may have ended one of its ranges before the launch, in a
  /// record that is still to come. It then waits for two ticks, by which that record has been read.
  void add(events::Operation operation, bool awaits_call, bool awaits_time, bool scope_in_doubt);
  void tick();

  /// Joins a call to the operations that its thread has launched inside it.
  void join(const events::Call& call);

  /// Null if the operation does not wait for a time. Otherwise fill it in, and call `settle`.
  events::Operation* awaiting_time(uint64_t id);
  void settle(uint64_t id);

  /// What the pending operations wait for may have been in a block that is lost.
  void note_damage(uint64_t next_id) { first_undamaged_ = next_id; }

  events::Time earliest_launch(events::Time otherwise) const;
  void finish();

 private:
  struct Pending {
    events::Operation operation;
    bool awaits_call;
    bool awaits_time;
    bool awaits_ticks;
  };
  using Map = std::map<uint64_t, Pending>;

  void release_if_whole(Map::iterator entry);
  void give_up_oldest();

  events::Sink& sink_;
  Map pending_;
  std::unordered_map<uint32_t, std::vector<uint64_t>> awaiting_call_;  // by thread
  std::array<std::vector<uint64_t>, 2> awaiting_ticks_;                // one more, and two more
  uint64_t first_undamaged_ = 0;
};

}  // namespace gshim::read
