// The files of `gshim run`: where its log goes, and what -o and -f allow.
#pragma once

#include <string>
#include <vector>

namespace gshim::cli {

/// Throws UsageError for a bad pattern.
std::string expanded(const char* flag, const std::string& pattern, uint32_t pid);

bool names_each_process(const std::string& pattern);

class RunOutput {
 public:
  /// `asked` is -o's pattern, or empty. Throws if the name is taken and may not be replaced.
  RunOutput(std::string asked, bool replace);

  /// For GSHIM_OUTPUT. Call it last before the command starts: it clears the name for the log.
  std::string prepare_log() const;

  bool wants_database() const { return wants_database_; }

  /// The file that -o asked for, given a process's log.
  std::string result_of(const std::string& log) const;

 private:
  std::string asked_;
  bool wants_database_;
};

}  // namespace gshim::cli
