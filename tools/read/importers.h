// Readers of other profilers' files. Each throws events::InputError.
#pragma once

#include <string>

#include "read/progress.h"
#include "read/recording.h"

namespace gshim::read {

class Database;

void import_nvprof(Database& database, Recording& recording);
void import_nsys(Database& database, Recording& recording);
void import_kineto(const std::string& path, Recording& recording, const Progress& progress);

}  // namespace gshim::read
