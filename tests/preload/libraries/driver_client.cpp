// A plugin that launches one kernel. With EARLY_WORK set, it also does so while it is loaded.
#include "support/gpu.h"

extern "C" void run() { launch(kernel_named("from_plugin")); }

__attribute__((constructor)) static void work_early() {
  if (getenv("EARLY_WORK") == nullptr) return;
  use_device();
  launch(kernel_named("before_main"));
}
