#include "analyse/table.h"

#include <algorithm>

namespace gshim::analyse {

void Column::note(const Cell& cell) {
  if (std::holds_alternative<std::monostate>(cell)) return;
  double value = 0;
  if (const auto* time = std::get_if<Duration>(&cell)) value = static_cast<double>(time->ns);
  if (const auto* size = std::get_if<Bytes>(&cell)) value = static_cast<double>(size->count);
  if (const auto* rate = std::get_if<Throughput>(&cell)) value = rate->bytes_per_second;
  largest = std::max(largest.value_or(0), value);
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
