// A preload that goes ahead of the shim, and reports whose function each driver lookup was given.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

using Dlsym = void* (*)(void*, const char*);
using Resolver = int (*)(const char*, void**, int, uint64_t, void*);

Resolver g_resolver;

void* reported(const char* name, void* answer);

int resolve(const char* name, void** answer, int version, uint64_t flags, void* status) {
  const int result = g_resolver(name, answer, version, flags, status);
  if (result == 0 && (strcmp(name, "cuGetProcAddress") != 0 || version >= 12000)) *answer = reported(name, *answer);
  return result;
}

void* reported(const char* name, void* answer) {
  Dl_info owner{};
  if (answer == nullptr || dladdr(answer, &owner) == 0) return answer;
  fprintf(stderr, "spy: %s %s\n", name, strrchr(owner.dli_fname, '/') + 1);
  if (strncmp(name, "cuGetProcAddress", 16) != 0) return answer;
  g_resolver = reinterpret_cast<Resolver>(answer);
  return reinterpret_cast<void*>(resolve);
}

}  // namespace

extern "C" void* dlsym(void* handle, const char* name) noexcept {
  static const auto next = [] {
    void* libc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (libc == nullptr) libc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    return reinterpret_cast<Dlsym>(reinterpret_cast<Dlsym>(libc)(RTLD_NEXT, "dlsym"));
  }();
  void* answer = next(handle, name);
  const bool is_old_resolver = strcmp(name, "cuGetProcAddress") == 0;
  return strncmp(name, "cu", 2) == 0 && !is_old_resolver ? reported(name, answer) : answer;
}
