#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>

#include "read/events.h"
#include "read/in_order.h"

namespace gshim::read {

/// One process's live blocks of memory, which give each free its size. A free of an unknown block is left out.
class MemoryBlocks {
 public:
  explicit MemoryBlocks(events::Sink& sink) : sink_(sink) {}

  /// `event` says when and from where. Threads' records come out of order, so each waits for `release`.
  void add(const format::Allocation& record, const events::Allocation& event) {
    waiting_.add(event.time, {record, event});
  }
  void release(events::Time before);

 private:
  struct Block {
    events::Allocation allocation;
    uint32_t context;
    uint64_t holders;  // its handle, and each mapping
  };

  void apply(const format::Allocation& record, const events::Allocation& event);
  void let_go(uint64_t id, const events::Allocation& event, bool wholly = false);

  events::Sink& sink_;
  InOrder<std::pair<format::Allocation, events::Allocation>> waiting_;
  std::map<uint64_t, Block> blocks_;                // by id
  std::unordered_map<uint64_t, uint64_t> handles_;  // these two give ids
  std::map<uint64_t, uint64_t> mappings_;
  uint64_t ids_ = 0;
};

}  // namespace gshim::read
