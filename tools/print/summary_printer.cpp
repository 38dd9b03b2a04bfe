#include "print/summary_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "print/safe_text.h"
#include "print/summary_notes.h"

namespace gshim::print {
namespace {

using analyse::RangeBlock;
using analyse::RangeReport;
using analyse::Table;

std::string or_unnamed(const std::string& name) { return name.empty() ? "<unnamed>" : printable(name); }

std::string thread_name(const RangeBlock& block) {
  const auto named = block.process->thread_names.find(block.thread);
  return or_unnamed(named != block.process->thread_names.end() ? named->second : "");
}

size_t rows_in(const Table& table, const std::string& section) {
  return std::count_if(table.rows.begin(), table.rows.end(),
                       [&](const auto& row) { return std::get<std::string>(row.front()) == section; });
}

// The ranges' rows follow the main ones in one table. Four more columns say whose they are.
Table with_range_rows(Table table, const RangeReport& ranges) {
  using Kind = analyse::Column::Kind;
  table.columns.insert(
      table.columns.end(),
      {{"Process", Kind::Count}, {"Thread", Kind::Count}, {"Domain", Kind::Text}, {"Range", Kind::Text}});
  table.rows.insert(table.rows.end(), ranges.operators.rows.begin(), ranges.operators.rows.end());
  for (auto& row : table.rows) row.resize(table.columns.size());
  for (const RangeBlock& block : ranges.blocks) {
    for (auto row : block.table.rows) {
      row.insert(row.end(), {uint64_t{block.process->pid}, uint64_t{block.thread}, block.domain, block.label});
      table.rows.push_back(std::move(row));
    }
  }
  return table;
}

class Printer {
 public:
  Printer(std::ostream& out, std::ostream& notes, const analyse::Summary& summary, const Style& style)
      : out_(out),
        notes_(style.csv ? notes : out),
        summary_(summary),
        style_(style),
        prefix_(is_one_process() ? fmt::format("=={}== ", summary.run->processes.front().pid) : "======== ") {}

  void print(bool graph_kernels) {
    for (const std::string& line : head_lines(summary_, style_)) note(line);
    if (style_.csv) {
      print_csv(graph_kernels);
    } else {
      print_main_table();
      if (graph_kernels) print_graphs();
      print_ranges();
    }
    note_ranges_left_out();
    out_.flush();
    for (const std::string& line : closing_lines(summary_, style_)) note(line);
  }

 private:
  bool is_one_process() const { return summary_.run->processes.size() == 1; }
  void note(const std::string& line) { notes_ << prefix_ << line << '\n'; }

  bool has_ranges() const { return !summary_.ranges.blocks.empty() || !summary_.ranges.operators.rows.empty(); }

  void print_csv(bool graph_kernels) {
    if (graph_kernels) return print_table(out_, summary_.graph_kernels, style_);
    print_table(out_, summary_.ranges.asked ? with_range_rows(summary_.activity, summary_.ranges) : summary_.activity,
                style_);
  }

  void print_main_table() {
    note("Profiling result:");
    if (rows_in(summary_.activity, analyse::kGpuSection) == 0) out_ << "No kernels were profiled.\n";
    if (!summary_.activity.rows.empty()) print_table(out_, summary_.activity, style_);
    if (rows_in(summary_.activity, analyse::kApiSection) == 0) out_ << "No API activities were profiled.\n";
  }

  void print_graphs() {
    out_ << '\n';
    if (summary_.graph_kernels.rows.empty()) return note("No graph with kernels was replayed");
    note("Kernels inside graphs:");
    print_table(out_, summary_.graph_kernels, style_);
  }

  void print_block(const RangeBlock& block, const RangeBlock* previous) {
    const bool new_thread =
        previous == nullptr || previous->process != block.process || previous->thread != block.thread;
    if (new_thread) {
      note(fmt::format("  Thread \"{}\" (id = {}){}", thread_name(block), block.thread,
                       is_one_process() ? "" : fmt::format(" of process {}", block.process->pid)));
    }
    if (new_thread || previous->domain != block.domain)
      note(fmt::format("    Domain \"{}\"", or_unnamed(block.domain)));
    const std::string label = printable(block.label);
    const size_t width = std::max<size_t>(style_.terminal_width, 60) - 28;
    note(fmt::format("      Range \"{}\"", style_.terminal_width > 0 ? fitted(label, width) : label));
    print_table(out_, block.table, style_);
    if (block.gpu_rows == 0) out_ << "No kernels were profiled in this range.\n";
    if (block.api_rows == 0) out_ << "No API activities were profiled in this range.\n";
    const size_t hidden = 1 + block.gpu_rows + block.api_rows - block.table.rows.size();
    if (hidden > 0) out_ << fmt::format("... and {} (--ranges all)\n", counted(hidden, "more row"));
    out_ << '\n';
  }

  void print_ranges() {
    const RangeReport& ranges = summary_.ranges;
    out_ << '\n';
    if (!has_ranges() && ranges.broken == 0) return;
    note("NVTX result:");
    if (ranges.broken > 0) note(fmt::format("Warning: Found {} invalid range marker(s)", ranges.broken));
    const RangeBlock* previous = nullptr;
    for (const RangeBlock& block : ranges.blocks) print_block(block, std::exchange(previous, &block));
    if (ranges.operators.rows.empty()) return;
    note(fmt::format("  GPU work by innermost PyTorch operator, top {} of {}", ranges.operators.rows.size(),
                     ranges.operator_names));
    print_table(out_, ranges.operators, style_);
    out_ << '\n';
  }

  void note_ranges_left_out() {
    const RangeReport& ranges = summary_.ranges;
    if (ranges.blocks_left_out == 0) return;
    note(fmt::format("{}{} left out; --ranges all shows every one", ranges.more_left_out ? "Over " : "",
                     counted(ranges.blocks_left_out, "more range")));
  }

  std::ostream& out_;
  std::ostream& notes_;
  const analyse::Summary& summary_;
  const Style& style_;
  std::string prefix_;
};

}  // namespace

void print_summary(std::ostream& out, std::ostream& notes, const analyse::Summary& summary, const Style& style,
                   bool graph_kernels) {
  Printer(out, notes, summary, style).print(graph_kernels);
}

}  // namespace gshim::print
