#include "read/run_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <tuple>

#include "read/log_reader.h"

namespace gshim::read {
namespace {

namespace fs = std::filesystem;
using events::InputError;
using events::Process;

std::vector<std::string> numbered_files_beside(const fs::path& head) {
  const std::string prefix = head.filename().string() + ".";
  std::vector<std::string> paths;
  std::error_code error;  // a folder may be readable by name only
  for (const auto& entry : fs::directory_iterator(head.has_parent_path() ? head.parent_path() : ".", error)) {
    const std::string name = entry.path().filename().string();
    if (name.rfind(prefix, 0) == 0 && name.find_first_not_of("-0123456789", prefix.size()) == std::string::npos) {
      paths.push_back((head.parent_path() / name).string());
    }
  }
  return paths;
}

std::vector<Process> find_processes(const std::string& path, events::Run& run) {
  const BlockReader head(path);
  std::vector<Process> processes = {describe_process(path, head)};
  for (const std::string& other : numbered_files_beside(path)) {
    try {
      const BlockReader blocks(other);
      if (!blocks.run_id() || !head.run_id())
        throw InputError(fmt::format("a damaged header hides the run of {}", other));
      if (blocks.run_id() == head.run_id()) processes.push_back(describe_process(other, blocks));
    } catch (const InputError& error) {
      run.unreadable.emplace_back(error.what());
    }
  }
  // A user's copy of a log, such as log.bin.2, is the same process again.
  const auto identity = [](const Process& process) { return std::tie(process.start, process.pid, process.host); };
  std::stable_sort(processes.begin(), processes.end(),
                   [&](const Process& left, const Process& right) { return identity(left) < identity(right); });
  const auto same = [&](const Process& left, const Process& right) { return identity(left) == identity(right); };
  processes.erase(std::unique(processes.begin(), processes.end(), same), processes.end());
  return processes;
}

void keep_only(std::vector<Process>& processes, const std::vector<uint32_t>& pids) {
  std::vector<uint32_t> present;
  present.reserve(processes.size());
  for (const Process& process : processes) present.push_back(process.pid);
  const auto holds = [](const std::vector<uint32_t>& list, uint32_t pid) {
    return std::find(list.begin(), list.end(), pid) != list.end();
  };
  for (const uint32_t pid : pids) {
    if (!holds(present, pid)) {
      throw InputError(fmt::format("the run has no process {}; it has {}", pid, fmt::join(present, ", ")));
    }
  }
  const auto unwanted = [&](const Process& process) { return !holds(pids, process.pid); };
  processes.erase(std::remove_if(processes.begin(), processes.end(), unwanted), processes.end());
}

}  // namespace

void read_run(const std::string& path, const std::vector<uint32_t>& pids, events::Run& run, events::Sink& sink) {
  std::vector<Process> processes = find_processes(path, run);
  if (!pids.empty()) keep_only(processes, pids);

  // The log that is furthest behind goes next, so that one watermark serves processes that share a GPU.
  struct Log {
    Process* process;
    std::unique_ptr<LogReader> reader;
  };
  std::multimap<events::Time, Log> by_watermark;
  for (Process& process : processes) {
    Process& kept = run.processes.emplace_back(std::move(process));
    by_watermark.emplace(kept.start, Log{&kept, nullptr});
  }
  while (!by_watermark.empty()) {
    auto next = by_watermark.extract(by_watermark.begin());
    sink.on_watermark(next.key());
    Log& log = next.mapped();
    if (log.reader == nullptr) log.reader = std::make_unique<LogReader>(run, *log.process, sink);
    if (!log.reader->step()) continue;
    next.key() = log.reader->watermark();
    by_watermark.insert(std::move(next));
  }
}

}  // namespace gshim::read
