#include <sys/resource.h>

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cerrno>
#include <cstring>
#include <iostream>
#include <string_view>

#include "cli/commands.h"
#include "print/safe_text.h"

namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

// A run has a file for each process, and they are read side by side.
void allow_many_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int run(int count, char** arguments, const std::string& program) {
  CLI::App app("Reports on the logs that libgshim.so writes.", program);
  if (program == "gshim-summary") {
    gshim::cli::define_summary(app);
  } else {
    gshim::cli::define_summary(*app.add_subcommand("summary"));
    app.require_subcommand(1);
  }
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (!std::cout.flush()) throw std::runtime_error(std::string("cannot write the output: ") + strerror(errno));
  return 0;
}

}  // namespace

int main(int count, char** arguments) {
  const char* program = strcmp(program_invocation_short_name, "gshim-summary") == 0 ? "gshim-summary" : "gshim";
  try {
    allow_many_files();
    return run(count, arguments, program);
  } catch (const std::exception& error) {
    std::cerr << program << ": " << gshim::print::printable(error.what()) << '\n';
    return kFailure;
  }
}
