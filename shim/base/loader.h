// The dynamic loader, without passing through the shim's own dlsym.
#pragma once

namespace gshim {

using DlsymFunction = void* (*)(void* handle, const char* name);

/// glibc's dlsym.
DlsymFunction libc_dlsym();

/// The dlsym that the program would have called without the shim: another preload's, or glibc's.
DlsymFunction next_dlsym();

/// The loaded driver, pinned in memory, or null. Never loads it.
void* driver_library();

/// Clears the message of a lookup that the shim made, so that the program's dlerror does not see it.
void forget_dlerror();

}  // namespace gshim
