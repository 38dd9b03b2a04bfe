#pragma once

#include <functional>

#include "analyse/trace.h"
#include "print/report.h"

namespace gshim::print {

/// `surveyed` has seen the whole stream, and `read_again` gives it once more.
void print_trace(Report& report, events::Run& run, analyse::Trace& surveyed, analyse::TraceOptions options,
                 const std::function<void(events::Sink&)>& read_again);

}  // namespace gshim::print
