#include "analyse/table.h"

#include <algorithm>

namespace gshim::analyse {

namespace {

double size_of(const Cell& cell) {
  if (const auto* time = std::get_if<Duration>(&cell)) return static_cast<double>(time->ns);
  if (const auto* change = std::get_if<Change>(&cell)) return std::abs(static_cast<double>(change->ns));
  if (const auto* size = std::get_if<Bytes>(&cell)) return static_cast<double>(size->count);
  if (const auto* rate = std::get_if<Throughput>(&cell)) return rate->bytes_per_second;
  if (const auto* count = std::get_if<uint64_t>(&cell)) return static_cast<double>(*count);
  return 0;
}

}  // namespace

void Column::note(const Cell& cell) {
  if (!std::holds_alternative<std::monostate>(cell)) largest = std::max(largest.value_or(0), size_of(cell));
}

void Table::sort_down(size_t column) {
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const Row& left, const Row& right) { return size_of(left[column]) > size_of(right[column]); });
}

void Table::keep_first(size_t limit) {
  rows_left_out += rows.size() - std::min(rows.size(), limit);
  rows.resize(std::min(rows.size(), limit));
}

std::vector<Column> Table::measured_columns() const {
  std::vector<Column> measured = columns;
  for (size_t column = 0; column < measured.size(); ++column) {
    const auto note_section = [&](const std::string* section) {
      for (const Row& row : rows) {
        if (section == nullptr || std::get<std::string>(row.front()) == *section) measured[column].note(row[column]);
      }
    };
    for (const std::string& section : unit_sections) {
      if (!measured[column].largest) note_section(&section);
    }
    if (unit_sections.empty()) note_section(nullptr);
  }
  return measured;
}

}  // namespace gshim::analyse
