// nvprof's table: GPU activities and API calls, grouped by name.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyse/table.h"
#include "read/events.h"

namespace gshim::analyse {

struct Statistics {
  uint64_t calls = 0;
  uint64_t timed = 0;  // the times below are of these
  uint64_t total = 0;
  uint64_t min = UINT64_MAX;
  uint64_t max = 0;

  void add(uint64_t duration);
  void add(const events::Operation& operation);
  void merge(const Statistics& other);
};

struct NamedStatistics {
  Cell name;
  Statistics statistics;
};

constexpr const char* kGpuSection = "GPU activities";
constexpr const char* kApiSection = "API calls";

Table empty_activity_table();

/// Appends one section, longest total first. Shares are of all of `rows`, even those past `limit`.
void add_section(Table& table, const std::string& section, std::vector<NamedStatistics> rows, size_t limit = SIZE_MAX);

class Activity {
 public:
  void add_operation(const events::Operation& operation, events::Name row) { gpu_[row].add(operation); }
  void add_call(const events::Call& call) { api_[call.api].add(call.time.duration()); }
  void merge(const Activity& other);

  uint64_t gpu_time() const;
  size_t gpu_rows() const { return gpu_.size(); }
  size_t api_rows() const { return api_.size(); }
  void add_to(Table& table, size_t limit = SIZE_MAX) const;

 private:
  using Rows = std::unordered_map<events::Name, Statistics>;
  Rows gpu_;
  Rows api_;
};

}  // namespace gshim::analyse
