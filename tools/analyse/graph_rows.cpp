#include "analyse/graph_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace gshim::analyse {

events::Name GraphRows::name_for(const events::Graph& graph) {
  uint64_t kernels = 0;
  for (const auto& kernel : graph.kernels) kernels += kernel.second;
  const std::string name = fmt::format("[CUDA graph] {}{}({} kernel{})", graph.label, graph.label.empty() ? "" : " ",
                                       kernels, kernels == 1 ? "" : "s");
  const uint32_t uses = ++uses_of_name_[name];
  return run_.name(uses == 1 ? name : fmt::format("{} #{}", name, uses));
}

events::Name GraphRows::add_replay(const events::Graph& graph) {
  Row*& row = by_graph_[&graph];
  if (row == nullptr) row = &by_kernels_[graph.kernels];
  if (row->name == nullptr) row->name = name_for(graph);
  ++row->replays;
  return row->name;
}

Table GraphRows::kernel_table() const {
  struct Line {
    events::Name graph;
    uint64_t replays;
    uint64_t nodes;
    events::Name kernel;
  };
  std::vector<Line> lines;
  for (const auto& [kernels, row] : by_kernels_) {
    for (const auto& [kernel, nodes] : kernels) lines.push_back({row.name, row.replays, nodes, kernel});
  }
  std::sort(lines.begin(), lines.end(), [](const Line& left, const Line& right) {
    return std::tie(*left.graph, right.nodes, *left.kernel) < std::tie(*right.graph, left.nodes, *right.kernel);
  });
  using Kind = Column::Kind;
  Table table{{{"Graph", "graph", Kind::Section},
               {"Replays", "replays", Kind::Count},
               {"Nodes", "nodes", Kind::Count},
               {"Calls", "calls", Kind::Count},
               {"Name", "name", Kind::Name, 4}},
              {}};
  for (const Line& line : lines) {
    table.rows.push_back({*line.graph, line.replays, line.nodes, line.replays * line.nodes, Symbol{line.kernel}});
  }
  return table;
}

}  // namespace gshim::analyse
