#pragma once

#include <memory>
#include <string>
#include <vector>

#include "export/output_file.h"
#include "read/events.h"

namespace gshim::exports {

/// Writes the event stream in another tool's format. Throws std::runtime_error.
class Exporter : public events::Sink {
 public:
  /// Completes the file, and returns a sentence for each thing that its format could not hold.
  virtual std::vector<std::string> finish() = 0;
};

std::unique_ptr<Exporter> nvprof_exporter(events::Run& run, const OutputFile& file);

}  // namespace gshim::exports
