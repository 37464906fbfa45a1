// Trying another library's code on a file that may overflow its stack.
#pragma once

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <initializer_list>

namespace espalier::detail {

/// Runs `function` in a forked copy of this process, and returns whether a signal ended it there.
template <class Function>
bool crashes(const Function& function) {
  const pid_t child = ::fork();
  if (child == 0) {
    // The copy leaves no core file, and runs none of the program's handlers.
    const rlimit none{};
    ::setrlimit(RLIMIT_CORE, &none);
    for (const int fault : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE}) std::signal(fault, SIG_DFL);
    [&]() noexcept { function(); }();
    ::_exit(0);
  }
  int status = 0;
  while (child > 0 && ::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status);
}

}  // namespace espalier::detail
