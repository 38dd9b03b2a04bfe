#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <memory>

#include "cli/commands.h"
#include "print/summary_printer.h"
#include "read/run_reader.h"

namespace gshim::cli {
namespace {

using analyse::RangeDetail;
using print::Unit;

struct Options {
  std::string log = "log.bin";
  bool csv = false;
  bool graphs = false;
  std::string unit = "auto";
  std::string demangling = "on";
  std::string ranges;
  std::vector<uint32_t> pids;
};

size_t terminal_width() {
  if (isatty(STDOUT_FILENO) == 0) return 0;
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

print::Style style_of(const Options& options) {
  print::Style style;
  style.csv = options.csv;
  style.demangle = options.demangling == "on";
  style.unit_per_column = options.unit == "col";
  style.terminal_width = options.csv ? 0 : terminal_width();
  for (const Unit unit : {Unit::Nanoseconds, Unit::Microseconds, Unit::Milliseconds, Unit::Seconds}) {
    if (options.unit == print::suffix(unit)) style.unit = unit;
  }
  return style;
}

RangeDetail range_detail(const Options& options) {
  if (options.ranges.empty()) return options.csv ? RangeDetail::None : RangeDetail::Top;
  return options.ranges == "all" ? RangeDetail::All : options.ranges == "top" ? RangeDetail::Top : RangeDetail::None;
}

void summarise(const Options& options) {
  const print::Style style = style_of(options);
  events::Run run;
  analyse::SummaryBuilder builder(run, range_detail(options));
  read::read_run(options.log, options.pids, run, builder);
  // On a terminal, whatever follows the main table pushes it off the screen.
  const analyse::Summary summary = style.terminal_width > 0 ? builder.finish(3, 3) : builder.finish(20, SIZE_MAX);
  print::print_summary(std::cout, std::cerr, summary, style, options.graphs);
}

}  // namespace

void define_summary(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  app.description("Print nvprof's tables for a gshim log and the other processes of its run.");
  app.add_option("log", options->log, "The log")->capture_default_str();
  app.add_flag("--csv", options->csv, "One CSV table on standard output; the rest goes to standard error");
  app.add_option("-u,--normalized-time-unit", options->unit, "One unit for all times, or (col) for each column")
      ->check(CLI::IsMember({"s", "ms", "us", "ns", "col", "auto"}));
  app.add_option("--demangling", options->demangling, "Demangle C++ names")
      ->check(CLI::IsMember({"on", "off"}))
      ->capture_default_str();
  app.add_option("--ranges", options->ranges, "Which NVTX ranges to show (top, but none with --csv)")
      ->check(CLI::IsMember({"top", "all", "none"}));
  app.add_flag("--graphs", options->graphs, "List the kernels inside CUDA graphs");
  app.add_option("--process", options->pids, "Only these processes of the run")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("PID,...");
  app.footer("Example:\n  LD_PRELOAD=libgshim.so python lenet.py\n  gshim-summary log.bin");
  app.callback([options] { summarise(*options); });
}

}  // namespace gshim::cli
