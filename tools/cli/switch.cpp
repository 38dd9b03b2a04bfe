#include "cli/switch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <iostream>
#include <memory>
#include <thread>

#include "base/settings.h"
#include "cli/commands.h"
#include "print/numbers.h"
#include "print/safe_text.h"
#include "read/block_reader.h"
#include "read/run_files.h"

namespace gshim::cli {
namespace {

using namespace std::chrono_literals;

bool is_live(const std::string& log) { return read::File(log).locked(); }

format::RecordingSwitch switch_in(const std::string& log) {
  format::RecordingSwitch state{};
  read::File(log).read(format::kSwitchOffset, sizeof(state)).copy(reinterpret_cast<char*>(&state), sizeof(state));
  return state;
}

void ask(const std::string& log, uint64_t request) {
  const int file = open(log.c_str(), O_WRONLY | O_CLOEXEC);
  const bool written = file >= 0 && pwrite(file, &request, sizeof(request), format::kSwitchOffset) == sizeof(request);
  const int error = errno;
  if (file >= 0) close(file);
  if (!written) throw std::runtime_error("cannot write to " + log + ": " + strerror(error));
}

std::vector<std::string> logs_of_runs(const std::vector<std::string>& heads) {
  std::vector<std::string> logs;
  std::vector<std::string> unreadable;
  for (const std::string& head : heads) {
    for (const events::Process& process : read::RunFiles().processes_of(head, unreadable)) logs.push_back(process.path);
  }
  std::sort(logs.begin(), logs.end());
  logs.erase(std::unique(logs.begin(), logs.end()), logs.end());
  return logs;
}

int switch_runs(std::vector<std::string> heads, bool record) {
  if (heads.empty()) heads = {kDefaultOutput};
  const std::vector<std::string> logs = logs_of_runs(heads);
  if (std::none_of(logs.begin(), logs.end(), is_live))
    throw std::runtime_error("no process is writing " + heads.front() + ": its run has ended");
  const Switched switched = switch_recording(logs, record);
  std::cout << "Recording is " << (record ? "on" : "off") << " in " << print::grouped(switched.processes)
            << (switched.processes == 1 ? " process\n" : " processes\n");
  for (const std::string& log : switched.silent) {
    std::cerr << "gshim: the process of " << print::printable(log)
              << " has not answered; if it is suspended, it will switch when it resumes\n";
  }
  return switched.silent.empty() ? 0 : 1;
}

void define_switch(Command& command, bool record) {
  const auto heads = std::make_shared<std::vector<std::string>>();
  command.describe(
      std::string("Switch recording ") + (record ? "on" : "off") + " in every process of a running program.",
      "  GSHIM_FROM_START=off LD_PRELOAD=libgshim.so python server.py &\n"
      "  gshim start log.bin; sleep 10; gshim stop log.bin");
  command.operands("LOG...", *heads, "The run's log (log.bin)");
  command.action = [heads, record] { return switch_runs(*heads, record); };
}

}  // namespace

// Finished logs are asked too: a process that starts later looks in the first one.
Switched switch_recording(const std::vector<std::string>& logs, bool record) {
  const auto request =
      static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count()) * 2 + (record ? 1 : 0);
  Switched switched;
  for (const std::string& log : logs) {
    ask(log, request);
    if (is_live(log)) switched.silent.push_back(log);
  }
  const auto deadline = std::chrono::steady_clock::now() + 3s;
  while (!switched.silent.empty() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(2ms);
    const auto settled = [&](const std::string& log) {
      const bool answered = switch_in(log).done == request;
      if (answered) ++switched.processes;
      return answered || !is_live(log);
    };
    switched.silent.erase(std::remove_if(switched.silent.begin(), switched.silent.end(), settled),
                          switched.silent.end());
  }
  return switched;
}

void define_start(Command& command) { define_switch(command, true); }

void define_stop(Command& command) { define_switch(command, false); }

}  // namespace gshim::cli
