// Another profiler's NVTX injection.
#include <cstdio>

extern "C" int InitializeInjectionNvtx2(void* /*export_table*/) {
  puts("the other tool was called");
  return 1;
}
