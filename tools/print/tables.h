// Any table, as nvprof's text or CSV.
#pragma once

#include <memory>
#include <ostream>
#include <vector>

#include "analyse/table.h"
#include "print/style.h"

namespace gshim::print {

class TableWriter {
 public:
  /// Prints the header. With `long_sections`, each section gets a line of its own.
  static std::unique_ptr<TableWriter> begin(std::ostream& out, const std::vector<analyse::Column>& columns,
                                            const Style& style, bool long_sections = false);

  virtual ~TableWriter() = default;
  virtual void write(const analyse::Row& row) = 0;

  /// A narrow terminal may have left it out.
  virtual bool shows(std::string_view /*title*/) const { return true; }
};

void print_table(std::ostream& out, const analyse::Table& table, const Style& style);

}  // namespace gshim::print
