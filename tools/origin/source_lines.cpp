#include "origin/source_lines.h"

#include <algorithm>

#include "origin/text.h"

namespace gshim::origin {
namespace {

// IPython 7 names a cell's code <ipython-input-3-HASH>.
std::string file_or_cell(const std::string& file) {
  constexpr std::string_view kCell = "<ipython-input-";
  if (!starts_with(file, kCell)) return file;
  return "cell " + file.substr(kCell.size(), file.find('-', kCell.size()) - kCell.size());
}

bool is_installed(std::string_view path) {
  return contains_any(path, {"site-packages/", "dist-packages/", "/lib/python3", "/lib64/python3", "/torchinductor_"});
}

bool is_users_own(const SourceLine& frame) {
  const std::string_view file = frame.file;
  if (frame.module.empty()) {
    // Kineto cuts the search path off a file's name.
    const bool is_framework = starts_with(file, "torch/") || starts_with(file, "transformers/");
    return !is_installed(file) && !is_framework && (!starts_with(file, "<") || file == "<string>" || file == "<stdin>");
  }
  const bool is_system =
      starts_with(file, "/usr/include") || starts_with(file, "/usr/lib") || starts_with(file, "/lib");
  return !is_installed(frame.module) && !is_system && !starts_with(frame.function, "__device_stub") &&
         !contains_any(frame.module,
                       {"/libcu", "/libnv", "/libnccl", "/libc.so", "/libtorch", "/libc10", "/libpython"}) &&
         !contains_any(file, {"/cuda_runtime", ".cudafe1.", "/thrust/", "/cub/"}) &&
         !starts_with(frame.function, "cuda") && !starts_with(frame.function, "__cuda");
}

}  // namespace

std::vector<SourceLine> SourceLines::all(const events::Stacks& stacks) {
  std::vector<SourceLine> lines;
  const auto is_interpreter = [](const SourceLine& line) {
    return starts_with(line.function, "_Py") || starts_with(line.function, "Py") ||
           contains_any(line.module, {"/bin/python", "/libpython"});
  };
  for (const events::Frame* start : {stacks.native, stacks.python}) {
    for (const events::Frame* frame = start; frame != nullptr; frame = frame->caller) {
      if (frame->file != nullptr) {
        lines.push_back({file_or_cell(*frame->file), frame->position, *frame->function, "", 0});
        continue;
      }
      const std::vector<SourceLine>& inlined = symbols_.lines_at(*frame);
      if (stacks.python != nullptr && is_interpreter(inlined.back())) break;
      lines.insert(lines.end(), inlined.begin(), inlined.end());
    }
  }
  return lines;
}

const std::vector<std::string>& SourceLines::from_own(const events::Stacks& stacks) {
  const auto [known, is_new] = from_own_.try_emplace(stacks);
  if (!is_new) return known->second;
  const std::vector<SourceLine> lines = all(stacks);
  auto first = std::find_if(lines.begin(), lines.end(),
                            [](const SourceLine& each) { return each.line > 0 && is_users_own(each); });
  if (first == lines.end()) first = std::find_if(lines.begin(), lines.end(), is_users_own);
  const bool has_own = first != lines.end();
  for (auto line = has_own ? first : lines.begin(); line != lines.end(); ++line) {
    if (!has_own || is_users_own(*line)) known->second.push_back(line->text());
  }
  return known->second;
}

}  // namespace gshim::origin
