#include "print/tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "print/kernel_names.h"
#include "print/safe_text.h"

namespace gshim::print {
namespace {

using analyse::Cell;
using analyse::Column;
using analyse::Table;
using Kind = Column::Kind;
using Units = std::vector<std::optional<Unit>>;  // by column; empty where each time has its own

constexpr size_t kSectionWidth = 16;
constexpr size_t kMinNameWidth = 4;
constexpr size_t kUsefulNameWidth = 40;
constexpr std::string_view kSeparator = "  ";

const std::string& section_of(const std::vector<Cell>& row) { return std::get<std::string>(row.front()); }

Unit unit_of_column(const Table& table, size_t column) {
  for (const std::string& section : table.unit_sections) {
    std::optional<uint64_t> largest;
    for (const auto& row : table.rows) {
      const auto* time = std::get_if<analyse::Duration>(&row[column]);
      if (time != nullptr && section_of(row) == section) largest = std::max(largest.value_or(0), time->ns);
    }
    if (largest) return unit_for(*largest);
  }
  return Unit::Nanoseconds;
}

Units units_of(const Table& table, const Style& style) {
  Units units(table.columns.size());
  for (size_t column = 0; column < units.size(); ++column) {
    if (table.columns[column].kind != Kind::Time) continue;
    units[column] = style.unit;
    if (!style.unit && (style.csv || style.unit_per_column)) units[column] = unit_of_column(table, column);
  }
  return units;
}

bool has_unit_row(const Units& units) {
  return std::any_of(units.begin(), units.end(), [](const auto& unit) { return unit.has_value(); });
}

std::vector<std::string> unit_row(const Table& table, const Units& units) {
  std::vector<std::string> cells;
  for (size_t column = 0; column < units.size(); ++column) {
    cells.emplace_back(units[column] ? suffix(*units[column]) : table.columns[column].kind == Kind::Share ? "%" : "");
  }
  return cells;
}

std::string csv_cell(const Cell& cell, std::optional<Unit> unit, const Style& style) {
  if (const auto* text = std::get_if<std::string>(&cell)) return csv_quoted(*text);
  if (const auto* symbol = std::get_if<analyse::Symbol>(&cell)) return csv_quoted(symbol_text(symbol->text, style, 0));
  if (const auto* count = std::get_if<uint64_t>(&cell)) return std::to_string(*count);
  if (const auto* time = std::get_if<analyse::Duration>(&cell))
    return time_csv(time->ns, unit.value_or(Unit::Nanoseconds));
  if (const auto* share = std::get_if<analyse::Percent>(&cell)) return fmt::format("{:.6f}", share->value);
  return "";
}

void print_csv(std::ostream& out, const Table& table, const Style& style) {
  const Units units = units_of(table, style);
  const auto print_line = [&](const std::vector<std::string>& cells) {
    out << fmt::format("{}\n", fmt::join(cells, ","));
  };
  std::vector<std::string> cells;
  for (const Column& column : table.columns) cells.push_back(csv_quoted(column.title));
  print_line(cells);
  if (has_unit_row(units)) print_line(unit_row(table, units));
  for (const auto& row : table.rows) {
    for (size_t column = 0; column < cells.size(); ++column)
      cells[column] = csv_cell(row[column], units[column], style);
    print_line(cells);
  }
}

// The first column is the section and the last is the name. Where the sections do not fit in
// theirs, or a terminal is too narrow for names, each section gets a line of its own.
class TextPrinter {
 public:
  TextPrinter(const Table& table, const Style& style) : table_(table), style_(style), units_(units_of(table, style)) {
    sections_apart_ = std::any_of(table.rows.begin(), table.rows.end(),
                                  [](const auto& row) { return section_of(row).size() >= kSectionWidth; });
    if (style.terminal_width == 0) return;
    const auto cramped = [&] { return name_offset() + kUsefulNameWidth > style.terminal_width; };
    sections_apart_ = sections_apart_ || cramped();
    without_minor_ = cramped();
    name_width_ = std::max(style.terminal_width, name_offset() + 12) - name_offset();
  }

  void print(std::ostream& out) const {
    std::vector<std::string> cells;
    for (const Column& column : table_.columns) cells.push_back(column.title);
    print_line(out, cells);
    if (has_unit_row(units_)) print_line(out, unit_row(table_, units_));
    const std::string* section = nullptr;
    for (const auto& row : table_.rows) {
      const bool starts_section = section == nullptr || *section != section_of(row);
      section = &section_of(row);
      cells[0] = starts_section ? heading(*section) : "";
      if (starts_section && sections_apart_) out << cells[0] << '\n';
      for (size_t column = 1; column < cells.size(); ++column) cells[column] = text_of(row[column], units_[column]);
      print_line(out, cells);
    }
  }

 private:
  size_t width_of(const Column& column) const {
    if (column.kind == Kind::Section) return sections_apart_ ? 0 : kSectionWidth;
    if (column.minor && without_minor_) return 0;
    return column.kind == Kind::Text ? kMinNameWidth : column.kind == Kind::Share ? 7 : 8;
  }

  size_t name_offset() const {
    size_t offset = 0;
    for (size_t column = 0; column + 1 < table_.columns.size(); ++column) {
      if (const size_t width = width_of(table_.columns[column])) offset += width + kSeparator.size();
    }
    return offset;
  }

  std::string heading(const std::string& section) const {
    std::string text = printable(section);
    if (text.empty() || text.back() != ':') text += ':';
    return style_.terminal_width > 0 ? fitted(text, style_.terminal_width) : text;
  }

  std::string text_of(const Cell& cell, std::optional<Unit> unit) const {
    if (const auto* text = std::get_if<std::string>(&cell)) {
      return name_width_ > 0 ? fitted(printable(*text), name_width_) : printable(*text);
    }
    if (const auto* symbol = std::get_if<analyse::Symbol>(&cell)) return symbol_text(symbol->text, style_, name_width_);
    if (const auto* count = std::get_if<uint64_t>(&cell)) return std::to_string(*count);
    if (const auto* time = std::get_if<analyse::Duration>(&cell))
      return unit ? time_text(time->ns, *unit) : time_text(time->ns);
    if (const auto* share = std::get_if<analyse::Percent>(&cell)) {
      return fmt::format("{:.2f}{}", share->value, has_unit_row(units_) ? "" : "%");
    }
    return "-";
  }

  void print_line(std::ostream& out, const std::vector<std::string>& cells) const {
    std::string line;
    for (size_t column = 0; column < cells.size(); ++column) {
      const size_t width = width_of(table_.columns[column]);
      if (width == 0) continue;
      if (!line.empty()) line += kSeparator;
      line.append(width - std::min(width, display_width(cells[column])), ' ').append(cells[column]);
    }
    if (cells.back().empty()) line.erase(line.find_last_not_of(' ') + 1);
    out << line << '\n';
  }

  const Table& table_;
  const Style& style_;
  Units units_;
  bool sections_apart_ = false;
  bool without_minor_ = false;
  size_t name_width_ = 0;
};

}  // namespace

std::string symbol_text(const std::string& symbol, const Style& style, size_t width) {
  const std::string name = style.demangle ? demangled(symbol) : symbol;
  if (width == 0) return printable(name);
  return fitted(printable(name != symbol ? shortened(name, width) : name), width);
}

void print_table(std::ostream& out, const Table& table, const Style& style) {
  if (style.csv) return print_csv(out, table, style);
  TextPrinter(table, style).print(out);
}

}  // namespace gshim::print
