#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "scenario.h"

namespace {

void work(const std::string& name, long times) {
  use_device();
  launch(kernel_named(name), nullptr, times);
}

template <class Body>
void in_child(Body body) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    exit(0);
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

struct LaunchesWhenDestroyed {
  CUfunction kernel = nullptr;
  ~LaunchesWhenDestroyed() {
    if (kernel == nullptr) return;
    nvtxRangePushA("in a destructor");
    printf("%d\n", try_launch(kernel));
    nvtxRangePop();
  }
};

LaunchesWhenDestroyed g_after_the_driver;

}  // namespace

SCENARIO(fork_before_cuda) {
  nvtxRangePushA("inherited");
  in_child([] {
    work("in_first_child", 2);
    nvtxRangePop();
  });
  in_child([] {
    work("in_second_child", 3);
    _exit(0);  // as Python's workers do
  });
  in_child([] {});
  work("in_parent", 4);
  nvtxRangePop();
}

SCENARIO(fork_after_cuda) {
  work("pending_takes_20000us", 5);
  CUfunction kernel = kernel_named("work");
  for (const bool runs_handlers : {true, false}) {
    in_child([&] {
      nvtxRangePushA("in child");
      nvtxDomainRegisterStringA(nullptr, "in child");
      EXPECT_RESULT(CUDA_ERROR_NOT_INITIALIZED, try_launch(kernel));
      if (!runs_handlers) _exit(0);
    });
  }
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
  launch(kernel, nullptr, 2);
}

SCENARIO(child_outlives_parent) {
  work("work", 1);
  sleep_ms(100);
  if (fork() == 0) pause_for_test();
  _exit(0);
}

SCENARIO(exec_self) {
  work("before_exec", 2);
  sleep_ms(300);
  execl("/proc/self/exe", "scenario", "launches", "3", nullptr);
}

// ends_by HOW, with work in flight.
SCENARIO(ends_by) {
  work("in_flight_takes_10000us", 5);
  const std::string& how = arguments[0];
  if (how == "exit") exit(7);
  if (how == "_exit") _exit(7);
  if (how == "_Exit") _Exit(7);
  if (how == "thread") std::thread([] { exit(7); }).join();
  if (how == "handler") {
    signal(SIGTERM, [](int /*signal*/) { _exit(7); });
    raise(SIGTERM);
  }
  sleep_ms(300);
  raise(std::stoi(how));
}

SCENARIO(calls_from_destructors) {
  use_device();
  static LaunchesWhenDestroyed after_the_last_poll{kernel_named("after_the_last_poll")};
  g_after_the_driver.kernel = kernel_named("after_the_driver");
  on_threads(1, [](int /*index*/) {
    thread_local LaunchesWhenDestroyed at_thread_exit{kernel_named("at_thread_exit")};
    launch(kernel_named("work"));
  });
}

SCENARIO(cancelled_in_a_call) {
  CUcontext context = use_device();
  launch(kernel_named("slow_takes_300000us"));
  pthread_t thread{};
  const auto wait = [](void* shared) -> void* {
    cuCtxSetCurrent(static_cast<CUcontext>(shared));
    cuCtxSynchronize();
    return nullptr;
  };
  pthread_create(&thread, nullptr, wait, context);
  sleep_ms(50);
  pthread_cancel(thread);
  void* result = nullptr;
  pthread_join(thread, &result);
  EXPECT(result == PTHREAD_CANCELED);
  on_threads(1, [](int /*index*/) { launch(kernel_named("afterwards")); });
}

// Every number that the shim had open, and standard error, now means the program's own file.
SCENARIO(closes_all_descriptors) {
  work("before", 10);
  sleep_ms(100);
  EXPECT(chdir("/") == 0);
  for (int descriptor = 0; descriptor < 1024; ++descriptor) close(descriptor);
  const int own = open(arguments[0].c_str(), O_WRONLY | O_CREAT, 0666);
  for (int descriptor = 1; descriptor < 900; ++descriptor) dup2(own, descriptor);
  launch(kernel_named("after"), nullptr, 10);
  sleep_ms(100);
}

SCENARIO(changes_directory_first) {
  EXPECT(chdir(arguments[0].c_str()) == 0);
  work("work", 1);
}

SCENARIO(signal_state) {
  sigset_t blocked;
  sigemptyset(&blocked);
  work("work", 10);
  sleep_ms(50);
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    printf("%d: default %d, blocked %d\n", number, action.sa_handler == SIG_DFL, sigismember(&blocked, number));
  }
  // Blocked only now. If a thread of the shim's took it, the process would die.
  sigaddset(&blocked, SIGUSR1);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  kill(getpid(), SIGUSR1);
  sleep_ms(50);
  int received = 0;
  sigwait(&blocked, &received);
  printf("received %d\n", received);
}

SCENARIO(launches_for_ever) {
  use_device();
  CUfunction kernel = kernel_named("work");
  for (long step = 0;; ++step) {
    nvtxRangePushA(("step " + std::to_string(step)).c_str());
    launch(kernel, nullptr, 20);
    nvtxRangePop();
    if (!arguments.empty()) sleep_ms(std::stoi(arguments[0]));
  }
}
