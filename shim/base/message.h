#pragma once

namespace gshim {

/// Notes which file standard error is. If the program closes it, and the descriptor comes to mean
/// one of the program's own files, `say` stays silent.
void remember_standard_error();

/// Prints one line, starting with "gshim: ". Gives up soon on a full pipe.
__attribute__((format(printf, 1, 2))) void say(const char* pattern, ...);

}  // namespace gshim
