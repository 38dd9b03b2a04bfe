#pragma once

#include <ostream>

#include "analyse/summary.h"
#include "print/tables.h"

namespace gshim::print {

/// Text goes to `out`. CSV puts one table there and nothing else, and its sentences in `notes`.
/// With `graph_kernels`, the kernels inside graphs follow the main table, or in CSV take its place.
void print_summary(std::ostream& out, std::ostream& notes, const analyse::Summary& summary, const Style& style,
                   bool graph_kernels);

}  // namespace gshim::print
