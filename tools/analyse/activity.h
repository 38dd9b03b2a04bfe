// nvprof's table: GPU activities and API calls, grouped by name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyse/distribution.h"
#include "analyse/table.h"
#include "read/events.h"

namespace gshim::analyse {

struct RowOptions {
  std::string sort = "time";  // one of sort_keys()
  size_t limit = SIZE_MAX;    // in each section
  bool spread = false;        // median, 99th percentile and deviation
  bool gpu = true;
  bool api = true;
};

std::vector<std::string> sort_keys();
bool sort_needs_spread(const std::string& key);

struct Statistics {
  explicit Statistics(bool with_spread = false) {
    if (with_spread) spread.emplace();
  }

  uint64_t calls = 0;
  uint64_t timed = 0;  // the times below are of these
  uint64_t total = 0;
  uint64_t min = UINT64_MAX;
  uint64_t max = 0;
  std::optional<Distribution> spread;

  void add(uint64_t duration);
  void add(const events::Operation& operation);
  void merge(const Statistics& other);
};

struct NamedStatistics {
  Cell name;
  const Statistics* statistics;
};

constexpr const char* kGpuSection = "GPU activities";
constexpr const char* kApiSection = "API calls";

Table empty_activity_table(const RowOptions& options);

/// Appends one section. Shares are of all of `rows`, even those past the limit.
void add_section(Table& table, const std::string& section, const std::vector<NamedStatistics>& rows,
                 const RowOptions& options);

class Activity {
 public:
  explicit Activity(bool spread) : spread_(spread) {}

  void add_operation(const events::Operation& operation, events::Name row) { row_in(gpu_, row).add(operation); }
  void add_call(const events::Call& call) { row_in(api_, call.api).add(call.time.duration()); }
  void merge(const Activity& other);

  uint64_t gpu_time() const;
  void add_to(Table& table, const RowOptions& options) const;

 private:
  using Rows = std::unordered_map<events::Name, Statistics>;

  Statistics& row_in(Rows& rows, events::Name name) const { return rows.try_emplace(name, spread_).first->second; }

  bool spread_;
  Rows gpu_;
  Rows api_;
};

}  // namespace gshim::analyse
