// For releases. Debian's SQLite was compiled for glibc 2.28, which added this name for a call that it already had.
extern "C" int fcntl(int descriptor, int command, ...);

extern "C" int fcntl64(int descriptor, int command, void* argument) { return fcntl(descriptor, command, argument); }
