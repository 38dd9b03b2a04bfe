#include "read/run_files.h"

#include <fmt/core.h>

#include <filesystem>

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

}  // namespace

std::vector<Process> processes_of_run(const std::string& path, std::vector<std::string>& unreadable) {
  const BlockReader head(path);
  std::vector<Process> processes = {describe_process(path, head)};
  for (const std::string& other : numbered_files_beside(path)) {
    try {
      const BlockReader blocks(other);
      if (!blocks.run_id() || !head.run_id())
        throw InputError(fmt::format("a damaged header hides the run of {}", other));
      if (blocks.run_id() == head.run_id()) processes.push_back(describe_process(other, blocks));
    } catch (const InputError& error) {
      unreadable.emplace_back(error.what());
    }
  }
  return processes;
}

}  // namespace gshim::read
