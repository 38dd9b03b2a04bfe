#include "read/open_ranges.h"

#include <algorithm>
#include <utility>

namespace gshim::read {

using events::Range;

void OpenRanges::remove(Stack& stack, size_t index, Range::State state) {
  const Entry entry = std::move(stack.entries[index]);
  auto above = stack.entries.erase(stack.entries.begin() + static_cast<ptrdiff_t>(index));
  for (; above != stack.entries.end(); ++above) above->scope = nullptr;
  if (!entry.pushed) started_on_.erase(entry.key);
  entry.range->state = state;
  sink_.on_range(*entry.range);
}

void OpenRanges::close(Stack& stack, size_t index, events::Time time) {
  events::Interval& interval = stack.entries[index].range->time;
  interval.end = std::max(time, interval.start);
  remove(stack, index, Range::State::Closed);
}

template <class Predicate>
void OpenRanges::break_if(Stack& stack, Predicate broken) {
  for (size_t index = stack.entries.size(); index-- > 0;) {
    if (broken(stack.entries[index], index)) remove(stack, index, Range::State::Broken);
  }
}

void OpenRanges::break_from_depth(Stack& stack, events::Name domain, uint64_t depth) {
  for (size_t index = stack.entries.size(); index-- > 0;) {
    const Entry& entry = stack.entries[index];
    if (!entry.pushed || entry.range->domain != domain) continue;
    if (entry.key < depth) return;
    remove(stack, index, Range::State::Broken);
  }
}

OpenRanges::Stack& OpenRanges::settled_stack(uint32_t thread) {
  Stack& stack = stacks_[thread];
  if (std::exchange(stack.has_doubts, false)) {
    break_if(stack, [](const Entry& entry, size_t /*index*/) { return entry.in_doubt; });
  }
  return stack;
}

void OpenRanges::add(Stack& stack, Entry entry) {
  if (stack.entries.size() >= kMaxOpen) {
    break_if(stack, [](const Entry& /*entry*/, size_t index) { return index < kMaxOpen / 2; });
  }
  stack.entries.push_back(std::move(entry));
}

void OpenRanges::push(Range range, uint64_t depth, bool restated) {
  Stack& stack = restated ? stacks_[range.thread] : settled_stack(range.thread);
  for (size_t index = 0; restated && index < stack.entries.size(); ++index) {
    Entry& known = stack.entries[index];
    if (known.pushed && known.key == depth && known.range->domain == range.domain &&
        known.range->time.start == range.time.start) {
      known.in_doubt = false;
      return;
    }
  }
  break_from_depth(stack, range.domain, depth);
  add(stack, {std::make_shared<Range>(std::move(range)), true, depth});
}

void OpenRanges::pop(uint32_t thread, events::Name domain, uint64_t depth, events::Time time) {
  Stack& stack = settled_stack(thread);
  break_from_depth(stack, domain, depth + 1);
  for (size_t index = stack.entries.size(); index-- > 0;) {
    const Entry& entry = stack.entries[index];
    if (entry.pushed && entry.range->domain == domain && entry.key == depth) return close(stack, index, time);
  }
}

void OpenRanges::start(Range range, uint64_t id) {
  if (!started_on_.emplace(id, range.thread).second) return;
  Stack& stack = settled_stack(range.thread);
  add(stack, {std::make_shared<Range>(std::move(range)), false, id});
}

void OpenRanges::end(uint64_t id, events::Time time) {
  const auto started = started_on_.find(id);
  if (started == started_on_.end()) return;
  Stack& stack = stacks_[started->second];
  for (size_t index = stack.entries.size(); index-- > 0;) {
    if (!stack.entries[index].pushed && stack.entries[index].key == id) return close(stack, index, time);
  }
}

void OpenRanges::begin_restatement(uint32_t thread) {
  Stack& stack = stacks_[thread];
  for (Entry& entry : stack.entries) entry.in_doubt = entry.pushed;
  stack.has_doubts = true;
}

void OpenRanges::end_thread(uint32_t thread) {
  begin_restatement(thread);
  if (settled_stack(thread).entries.empty()) stacks_.erase(thread);
}

void OpenRanges::finish() {
  for (auto& thread : stacks_) break_if(thread.second, [](const Entry& /*entry*/, size_t /*index*/) { return true; });
}

std::shared_ptr<const events::Scope> OpenRanges::scope(uint32_t thread) {
  std::vector<Entry>& entries = settled_stack(thread).entries;
  size_t made = entries.size();
  while (made > 0 && entries[made - 1].scope == nullptr) --made;
  for (; made < entries.size(); ++made) {
    entries[made].scope = std::make_shared<events::Scope>(
        events::Scope{entries[made].range, made > 0 ? entries[made - 1].scope : nullptr});
  }
  return entries.empty() ? nullptr : entries.back().scope;
}

}  // namespace gshim::read
