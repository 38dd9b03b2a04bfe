#pragma once

#include <string>

namespace gshim::exports {

/// A file that appears whole or not at all. It is written under a temporary name beside its place, which is
/// removed on any failure and on the signals that end a command. One at a time. Throws std::runtime_error.
class OutputFile {
 public:
  OutputFile(std::string path, bool replace);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  const std::string& path() const { return path_; }
  const std::string& temporary_path() const { return temporary_; }
  void commit();

  /// Throws unless a file may be made at `path`.
  static void check(const std::string& path, bool replace);

 private:
  std::string path_;
  std::string temporary_;
  bool replace_;
};

}  // namespace gshim::exports
