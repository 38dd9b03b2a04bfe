// Any table, as nvprof's text or CSV.
#pragma once

#include <cstddef>
#include <optional>
#include <ostream>
#include <string>

#include "analyse/table.h"
#include "print/numbers.h"

namespace gshim::print {

struct Style {
  bool csv = false;
  bool demangle = true;
  std::optional<Unit> unit;      // for every time
  bool unit_per_column = false;  // CSV always has that, at least
  size_t terminal_width = 0;     // 0 when the output is not a terminal
};

void print_table(std::ostream& out, const analyse::Table& table, const Style& style);

/// Printable, and no wider than `width` unless that is 0.
std::string symbol_text(const std::string& symbol, const Style& style, size_t width);

}  // namespace gshim::print
