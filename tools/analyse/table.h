// A report's results as typed values. The printers decide how they look.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace gshim::analyse {

struct Duration {
  uint64_t ns;
};

struct Percent {
  double value;
};

/// A kernel's name as the driver has it, perhaps mangled.
struct Symbol {
  std::string text;
};

/// monostate: there is no such value.
using Cell = std::variant<std::monostate, std::string, Symbol, uint64_t, Duration, Percent>;

struct Column {
  enum class Kind {
    Section,  // a text that groups the rows
    Text,
    Count,
    Time,
    Share,
  };

  std::string title;
  Kind kind;
  bool minor = false;  // a narrow terminal may leave it out
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;

  /// Where a column has one unit, it suits the rows of the first of these sections that has any.
  std::vector<std::string> unit_sections;
};

}  // namespace gshim::analyse
