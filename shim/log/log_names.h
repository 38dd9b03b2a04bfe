// Gives each process a file of its own without harming any other file.
//
//   log.bin, log.bin.PID            this run: its first process, and the others
//   log.bin.old, log.bin.old.PID    the run before
//   log.bin.run-ID, log.bin.run-ID.PID    this run, when log.bin is live or is not a log
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gshim {

struct ClaimedLog {
  int descriptor = -1;  // locked, with the header written
  std::string path;
  std::string run_path;  // the file from which the tools find the whole run
  std::string problem;   // why there is no file, or why run_path is not the one asked for
};

ClaimedLog claim_log(const std::string& wanted, uint64_t run_id, std::string_view header);

/// Locks a log as live, and moves the descriptor away from the low numbers that programs reuse.
int hold_log(int descriptor);

}  // namespace gshim
