#include "analyse/summary.h"

#include <algorithm>
#include <tuple>

namespace gshim::analyse {

using events::Operation;
using format::WorkKind;

void SummaryBuilder::on_operation(const Operation& operation) {
  const events::Work& work = *operation.work;
  const events::Name row = work.graph != nullptr ? graphs_.add_replay(*work.graph) : work.name;
  activity_.add_operation(operation, row);
  ranges_.add_operation(operation, row);
  if (work.bytes > 0) bytes_by_row_[row] += work.bytes;
  if (work.device != nullptr) add_to_device(operation);
  add_to_quality(operation);
}

void SummaryBuilder::on_watermark(events::Time time) { watermark_ = time; }

void SummaryBuilder::add_to_device(const Operation& operation) {
  auto& [use, busy] = devices_[operation.work->device];
  if (!operation.timed()) return;
  const WorkKind kind = operation.work->kind;
  ++use.timed;
  (kind == WorkKind::Kernel  ? use.kernel_ns
   : kind == WorkKind::Graph ? use.graph_ns
                             : use.copy_ns) += operation.time.duration();
  busy.add(operation.time);
  busy.advance(watermark_);
}

void SummaryBuilder::add_to_quality(const Operation& operation) {
  ++quality_.logged;
  ++quality_.by_reason[static_cast<size_t>(operation.untimed)];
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

Summary SummaryBuilder::finish(size_t max_range_blocks, size_t max_range_rows) {
  Summary summary{&run_,
                  0,
                  0,
                  {},
                  {},
                  empty_activity_table(),
                  graphs_.kernel_table(),
                  ranges_.report(max_range_blocks, max_range_rows),
                  quality_};
  activity_.add_to(summary.activity);

  // Time in which no process of the run was alive, as between commands in a shell, is not wall time.
  BusyTime alive;
  BusyTime recorded;
  for (const events::Process& process : run_.processes) {
    alive.add({process.start, process.end});
    for (const events::Interval& window : process.windows) recorded.add(window);
    summary.quality.dropped += process.dropped_operations();
  }
  summary.wall_ns = alive.total();
  summary.recorded_ns = recorded.total();

  for (auto& [device, totals] : devices_) {
    totals.use.device = device;
    totals.use.busy_ns = totals.busy.total();
    summary.devices.push_back(totals.use);
  }
  std::sort(summary.devices.begin(), summary.devices.end(), [](const DeviceUse& left, const DeviceUse& right) {
    const auto order = [](const events::Device& device) { return std::tie(device.host, device.ordinal, device.uuid); };
    return order(*left.device) < order(*right.device);
  });
  for (const auto& [row, bytes] : bytes_by_row_) summary.bytes_by_row[*row] = bytes;
  return summary;
}

}  // namespace gshim::analyse
