#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analyse/activity.h"
#include "analyse/busy_time.h"
#include "analyse/graph_rows.h"
#include "analyse/range_summary.h"
#include "read/events.h"

namespace gshim::analyse {

struct DeviceUse {
  const events::Device* device = nullptr;
  uint64_t timed = 0;
  uint64_t kernel_ns = 0;
  uint64_t graph_ns = 0;
  uint64_t copy_ns = 0;  // with memsets and prefetches
  uint64_t busy_ns = 0;
};

struct Quality {
  static constexpr size_t kMaxListed = 10;
  static constexpr size_t kReasons = static_cast<size_t>(events::Untimed::Damaged) + 1;

  uint64_t logged = 0;
  uint64_t dropped = 0;
  std::array<uint64_t, kReasons> by_reason{};  // indexed by events::Untimed
  uint64_t sharing_streams = 0;
  uint64_t programmatic = 0;
  std::vector<events::Operation> first_unfinished;  // in launch order

  uint64_t count(events::Untimed reason) const { return by_reason[static_cast<size_t>(reason)]; }
};

struct Summary {
  const events::Run* run;
  uint64_t wall_ns;
  uint64_t recorded_ns;
  std::vector<DeviceUse> devices;
  std::map<std::string, uint64_t> bytes_by_row;
  Table activity;
  Table graph_kernels;
  RangeReport ranges;
  Quality quality;
};

/// One pass, in memory that follows the number of names and not the number of launches.
class SummaryBuilder final : public events::Sink {
 public:
  SummaryBuilder(events::Run& run, RangeDetail ranges) : run_(run), graphs_(run), ranges_(ranges) {}

  void on_call(const events::Call& call) override { activity_.add_call(call); }
  void on_operation(const events::Operation& operation) override;
  void on_range(const events::Range& range) override { ranges_.add_range(range); }
  void on_watermark(events::Time time) override;

  Summary finish(size_t max_range_blocks, size_t max_range_rows);

 private:
  struct DeviceTotals {
    DeviceUse use;
    BusyTime busy;
  };

  void add_to_device(const events::Operation& operation);
  void add_to_quality(const events::Operation& operation);

  events::Run& run_;
  Activity activity_;
  GraphRows graphs_;
  RangeSummary ranges_;
  std::map<const events::Device*, DeviceTotals> devices_;
  std::map<events::Name, uint64_t> bytes_by_row_;
  Quality quality_;
  events::Time watermark_ = 0;
};

}  // namespace gshim::analyse
