#pragma once

#include <CLI/App.hpp>

namespace gshim::cli {

/// Each gives `app` its options and its action.
void define_summary(CLI::App& app);

}  // namespace gshim::cli
