#include "analyse/activity.h"

#include <algorithm>

namespace gshim::analyse {
namespace {

const std::string& text_of(const Cell& name) {
  const auto* symbol = std::get_if<Symbol>(&name);
  return symbol != nullptr ? symbol->text : std::get<std::string>(name);
}

}  // namespace

void Statistics::add(uint64_t duration) { merge({1, 1, duration, duration, duration}); }

void Statistics::add(const events::Operation& operation) {
  if (operation.timed()) return add(operation.time.duration());
  ++calls;
}

void Statistics::merge(const Statistics& other) {
  calls += other.calls;
  timed += other.timed;
  total += other.total;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

Table empty_activity_table() {
  using Kind = Column::Kind;
  return {{{"Type", Kind::Section},
           {"Time(%)", Kind::Share},
           {"Time", Kind::Time},
           {"Calls", Kind::Count},
           {"Avg", Kind::Time},
           {"Min", Kind::Time, true},
           {"Max", Kind::Time, true},
           {"Name", Kind::Text}},
          {},
          {kGpuSection, kApiSection}};
}

void add_section(Table& table, const std::string& section, std::vector<NamedStatistics> rows, size_t limit) {
  std::sort(rows.begin(), rows.end(), [](const NamedStatistics& left, const NamedStatistics& right) {
    if (left.statistics.total != right.statistics.total) return left.statistics.total > right.statistics.total;
    if (left.statistics.calls != right.statistics.calls) return left.statistics.calls > right.statistics.calls;
    return text_of(left.name) < text_of(right.name);
  });
  double sum = 0;
  for (const NamedStatistics& row : rows) sum += static_cast<double>(row.statistics.total);
  if (rows.size() > limit) rows.resize(limit);
  for (auto& [name, of] : rows) {
    if (of.timed == 0) {
      table.rows.push_back({section, {}, {}, of.calls, {}, {}, {}, std::move(name)});
      continue;
    }
    const Percent share{sum > 0 ? 100 * static_cast<double>(of.total) / sum : 0};
    table.rows.push_back({section, share, Duration{of.total}, of.calls, Duration{of.total / of.timed}, Duration{of.min},
                          Duration{of.max}, std::move(name)});
  }
}

void Activity::merge(const Activity& other) {
  for (const auto& [name, statistics] : other.gpu_) gpu_[name].merge(statistics);
  for (const auto& [name, statistics] : other.api_) api_[name].merge(statistics);
}

uint64_t Activity::gpu_time() const {
  uint64_t total = 0;
  for (const auto& row : gpu_) total += row.second.total;
  return total;
}

void Activity::add_to(Table& table, size_t limit) const {
  const auto listed = [](const Rows& rows) {
    std::vector<NamedStatistics> list;
    for (const auto& [name, statistics] : rows) list.push_back({Symbol{*name}, statistics});
    return list;
  };
  add_section(table, kGpuSection, listed(gpu_), limit);
  add_section(table, kApiSection, listed(api_), limit);
}

}  // namespace gshim::analyse
