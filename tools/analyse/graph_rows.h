#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include "analyse/table.h"
#include "read/events.h"

namespace gshim::analyse {

/// Gives graphs with the same kernels one row, in whichever process, and counts their replays.
class GraphRows {
 public:
  explicit GraphRows(events::Run& run) : run_(run) {}

  /// Counts a replay, and returns the name of its row.
  events::Name add_replay(const events::Graph& graph);

  /// Each graph's kernels, and how often they ran.
  Table kernel_table() const;

 private:
  struct Row {
    events::Name name = nullptr;
    uint64_t replays = 0;
  };

  events::Name name_for(const events::Graph& graph);

  events::Run& run_;
  std::map<std::map<events::Name, uint32_t>, Row> by_kernels_;
  std::unordered_map<const events::Graph*, Row*> by_graph_;
  std::map<std::string, uint32_t> uses_of_name_;
};

}  // namespace gshim::analyse
