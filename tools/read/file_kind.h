#pragma once

#include <string>

namespace gshim::read {

enum class FileKind { Log, Database, Json };

/// By its content. Throws events::InputError, with what to do about it, for any other file.
FileKind kind_of(const std::string& path);

/// For a message that shows a command.
std::string shell_quoted(const std::string& word);

}  // namespace gshim::read
