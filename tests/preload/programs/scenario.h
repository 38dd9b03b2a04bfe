// Each scenario is a small CUDA program: `scenario NAME ARGUMENTS...`.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "support/gpu.h"

using Arguments = std::vector<std::string>;
using Scenario = void (*)(const Arguments&);

inline std::map<std::string, Scenario>& scenarios() {
  static std::map<std::string, Scenario> all;
  return all;
}

#define SCENARIO(name)                                                          \
  static void name(const Arguments& arguments);                                 \
  static const bool name##_is_listed = scenarios().emplace(#name, name).second; \
  static void name([[maybe_unused]] const Arguments& arguments)

inline void sleep_ms(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

/// Tells the test that the program has come this far, and waits for a line or the end of input.
inline void pause_for_test() {
  puts("ready");
  fflush(stdout);
  getchar();
}

/// Runs `body(index)` on each of `count` threads, in the current context.
template <class Body>
void on_threads(int count, Body body) {
  CUcontext context = nullptr;
  CHECKED(cuCtxGetCurrent(&context));
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([=] {
      CHECKED(cuCtxSetCurrent(context));
      body(index);
    });
  }
  for (std::thread& thread : threads) thread.join();
}
