// A plugin whose lookups depend on who asks, as OpenMP's and EGL's do.
#include <dlfcn.h>

#include <cstdio>

extern "C" void run() {
  printf("next run: %d\n", dlsym(RTLD_NEXT, "run") != nullptr);
  printf("own run: %d\n", dlsym(RTLD_DEFAULT, "run") != nullptr);
  printf("own dependency: %d %d\n", dlsym(RTLD_DEFAULT, "inet_net_pton") != nullptr,
         dlsym(RTLD_NEXT, "inet_net_pton") != nullptr);
}
