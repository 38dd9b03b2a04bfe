#include "analyse/summary.h"

#include <algorithm>
#include <tuple>

namespace gshim::analyse {

using events::Operation;
using format::WorkKind;

void SummaryBuilder::on_operation(const Operation& operation) {
  const events::Work& work = *operation.work;
  const events::Name row = graphs_.row_of(work);
  activity_.add_operation(operation, row);
  if (operation.scope != nullptr) ranges_.add_operation(operation, row);
  if (work.bytes > 0) copies_.add(operation);
  if (work.device != nullptr) add_to_device(operation, row);
  add_to_quality(operation);
}

void SummaryBuilder::add_to_device(const Operation& operation, events::Name row) {
  auto& [use, busy, adjustments, activity] =
      devices_.try_emplace(operation.work->device, options_.rows.spread).first->second;
  if (options_.per_gpu) activity.add_operation(operation, row);
  const WorkKind kind = operation.work->kind;
  const size_t part = kind == WorkKind::Kernel ? 0 : kind == WorkKind::Graph ? 1 : 2;
  adjustments.at(part) += operation.adjustment;
  if (!operation.timed()) return;
  ++use.timed;
  (part == 0 ? use.kernel_ns : part == 1 ? use.graph_ns : use.copy_ns) += operation.time.duration();
  busy.add(operation.time);
  busy.advance(watermark_);
}

void SummaryBuilder::add_to_quality(const Operation& operation) {
  ++quality_.logged;
  ++quality_.by_reason[static_cast<size_t>(operation.untimed)];
  if (operation.accuracy == events::Accuracy::Borrowed) ++quality_.borrowed;
  if (operation.shares_stream) ++quality_.sharing_streams;
  if (operation.timed() && (operation.work->flags & format::kProgrammatic) != 0) ++quality_.programmatic;
  if (operation.untimed != events::Untimed::Unfinished) return;
  std::vector<Operation>& listed = quality_.first_unfinished;
  const auto earlier = [](const Operation& left, const Operation& right) {
    return left.call.time.start < right.call.time.start;
  };
  listed.insert(std::upper_bound(listed.begin(), listed.end(), operation, earlier), operation);
  if (listed.size() > Quality::kMaxListed) listed.pop_back();
}

// Time in which no process of the run was alive, as between commands in a shell, is not wall time.
void SummaryBuilder::finish_times(Summary& summary) const {
  BusyTime alive;
  std::multimap<events::Time, events::Time> windows;
  summary.start = run_.processes.front().start;
  for (const events::Process& process : run_.processes) {
    summary.start = std::min(summary.start, process.start);
    alive.add({process.start, process.end});
    for (const events::Interval& window : process.windows) {
      windows.emplace(std::max(window.start, options_.time.start), std::min(window.end, options_.time.end));
    }
  }
  summary.wall_ns = alive.total();
  for (const auto& [start, end] : windows) {
    if (start >= end) continue;
    if (summary.windows.empty() || start > summary.windows.back().end) summary.windows.push_back({start, end});
    summary.windows.back().end = std::max(summary.windows.back().end, end);
  }
  for (const events::Interval& window : summary.windows) summary.recorded_ns += window.duration();
}

void SummaryBuilder::finish_devices(Summary& summary) {
  for (const events::Device& device : run_.devices) {
    const auto found = devices_.find(&device);
    if (found == devices_.end()) continue;
    auto& [use, busy, adjustments, activity] = found->second;
    use.device = &device;
    use.kernel_ns = adjusted(use.kernel_ns, adjustments[0]);
    use.graph_ns = adjusted(use.graph_ns, adjustments[1]);
    use.copy_ns = adjusted(use.copy_ns, adjustments[2]);
    use.busy_ns = adjusted(busy.total(), adjustments[0] + adjustments[1] + adjustments[2]);
    use.activity = empty_activity_table(options_.rows);
    activity.add_to(use.activity, options_.rows);
    summary.devices.push_back(use);
  }
  std::stable_sort(summary.devices.begin(), summary.devices.end(), [](const DeviceUse& left, const DeviceUse& right) {
    const auto order = [](const events::Device& device) { return std::tie(device.host, device.ordinal, device.uuid); };
    return order(*left.device) < order(*right.device);
  });
}

Summary SummaryBuilder::finish() {
  Summary summary;
  summary.run = &run_;
  options_.rows.errors = quality_.count(events::Untimed::NotSampled) > 0;
  summary.options = options_;
  finish_times(summary);
  finish_devices(summary);
  summary.bytes_by_row = copies_.bytes_by_name();
  summary.activity = empty_activity_table(options_.rows);
  activity_.add_to(summary.activity, options_.rows);
  summary.graph_kernels = graphs_.kernel_table();
  summary.copies = copies_.table();
  summary.ranges = ranges_.report(options_.rows, options_.max_range_blocks, options_.max_range_rows);
  summary.quality = quality_;
  for (const events::Process& process : run_.processes) summary.quality.dropped += process.dropped_operations();
  return summary;
}

}  // namespace gshim::analyse
