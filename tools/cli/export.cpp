#include "cli/export.h"

#include <sys/stat.h>

#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "export/exporter.h"
#include "print/safe_text.h"
#include "print/summary_notes.h"
#include "read/tee.h"

namespace gshim::cli {
namespace {

struct Options {
  SourceOptions source;
  std::string format;
  std::string output;
  bool replace = false;
};

void refuse_own_input(const events::Run& run, const std::string& path) {
  struct stat output {};
  if (stat(path.c_str(), &output) != 0) return;
  for (const events::Process& process : run.processes) {
    struct stat input {};
    if (stat(process.path.c_str(), &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino) {
      throw std::runtime_error(path + " is being read; export to another name");
    }
  }
}

}  // namespace

void export_file(const SourceOptions& source, const std::string& /*format*/, const std::string& path, bool replace,
                 std::ostream& notes) {
  exports::OutputFile file(path, replace);
  Source input(source);
  refuse_own_input(input.run(), path);
  analyse::SummaryOptions totals;
  totals.ranges = analyse::RangeDetail::None;
  analyse::SummaryBuilder builder(input.run(), input.noted_in(totals));
  const auto exporter = exports::nvprof_exporter(input.run(), file);
  read::Tee both(builder, *exporter);
  input.read(both);
  const std::vector<std::string> left_out = exporter->finish();
  file.commit();
  for (const std::string& line : print::closing_lines(builder.finish(), {})) notes << "gshim: " + line + '\n';
  for (const std::string& line : left_out) notes << "gshim: " + print::printable(path + " has " + line) + '\n';
}

void define_export(Command& command) {
  const auto options = std::make_shared<Options>();
  command.describe("Write a run in another tool's format.", "  gshim export --format nvprof -o lenet.nvvp log.bin");
  options->source.add_files_to(command);
  command.choice("--format", {"nvprof"}, options->format,
                 "nvprof: its SQLite database, for Visual Profiler and for SQL");
  command.text("-o,--output", "FILE", options->output, "The file to write");
  command.flag("-f,--force-overwrite", options->replace, "Replace it if it exists");
  options->source.add_filters_to(command);
  command.action = [options] {
    if (options->format.empty() || options->output.empty()) throw UsageError("export needs --format and -o FILE");
    export_file(options->source, options->format, options->output, options->replace, std::cerr);
    return 0;
  };
}

}  // namespace gshim::cli
