// This process, and the run (the tree of processes) that it belongs to.
#pragma once

#include <cstdint>
#include <string>

namespace gshim {

/// Joins the run named in the environment or begins one, and exports it, with an absolute output
/// path, to this process's children.
void join_run();

/// A forked child is a new process of the same run.
void restart_process_clock();

/// Sets a variable with glibc's setenv. Shells define their own, which is not ready this early.
void export_variable(const char* name, const char* value);

uint64_t run_id();

/// When this process began, on the monotonic clock.
uint64_t process_start();

/// The absolute path that the run's first log takes.
std::string output_path(const std::string& setting);

/// The encoded format::Process.
std::string process_record();

}  // namespace gshim
