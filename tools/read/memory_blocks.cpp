#include "read/memory_blocks.h"

namespace gshim::read {

void MemoryBlocks::release(events::Time before) {
  waiting_.release(before, [&](events::Time /*time*/, const auto& entry) { apply(entry.first, entry.second); });
}

void MemoryBlocks::let_go(uint64_t id, const events::Allocation& event, bool wholly) {
  const auto block = blocks_.find(id);
  if (block == blocks_.end() || (--block->second.holders > 0 && !wholly)) return;
  const events::Allocation& made = block->second.allocation;
  sink_.on_allocation(
      {event.process, event.time, event.scope, event.stacks, id, made.memory, made.device, -made.bytes});
  blocks_.erase(block);
}

void MemoryBlocks::apply(const format::Allocation& record, const events::Allocation& event) {
  using format::MemoryAction;
  // A handle that is given out again was freed outside the window.
  if (record.action == MemoryAction::Free || record.action == MemoryAction::Allocate) {
    if (const auto handle = handles_.extract(record.block)) let_go(handle.mapped(), event);
  }
  if (record.action == MemoryAction::Allocate) {
    constexpr uint64_t kLargestBlock = uint64_t{1} << 46;
    events::Allocation made = event;
    handles_[record.block] = made.id = ++ids_;
    made.bytes = static_cast<int64_t>(std::min(record.bytes, kLargestBlock));
    sink_.on_allocation(made);
    made.scope = nullptr;
    blocks_[made.id] = {made, record.context, 1};
  } else if (record.action == MemoryAction::Map) {
    const auto handle = handles_.find(record.block);
    const auto block = handle != handles_.end() ? blocks_.find(handle->second) : blocks_.end();
    if (block != blocks_.end() && mappings_.emplace(record.mapped_at, block->first).second) ++block->second.holders;
  } else if (record.action == MemoryAction::Unmap) {
    auto mapping = mappings_.lower_bound(record.mapped_at);
    for (; mapping != mappings_.end() && mapping->first - record.mapped_at < record.bytes;
         mapping = mappings_.erase(mapping))
      let_go(mapping->second, event);
  } else if (record.action == MemoryAction::EndContext) {
    for (auto next = blocks_.begin(); next != blocks_.end();) {
      const auto block = next++;
      if (block->second.context == record.context) let_go(block->first, event, true);
    }
  }
}

}  // namespace gshim::read
