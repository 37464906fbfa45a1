#include "backend/progress.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "core/memo.hpp"
#include "core/text.hpp"

namespace espalier::detail::backend {
namespace {

constexpr std::chrono::seconds kQuietFor{2}, kLongestPause{1};
constexpr const char* kEraseLine = "\r\033[K";

/// Compilations with no long pause between them.
struct Burst {
  using Clock = std::chrono::steady_clock;

  ShortMutex mutex;
  Clock::time_point began, last_end;
  int running = 0, done = 0;
};

Burst& current_burst() {
  return never_destroyed([] { return new Burst; });
}

bool wants_progress() {
  return ::isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb" &&
         environment("ESPALIER_PROGRESS") != "0";
}

}  // namespace

Compiling::Compiling(int kernels) : kernels_(kernels) {
  Burst& burst = current_burst();
  std::unique_lock lock(burst.mutex);
  const auto now = Burst::Clock::now();
  if (burst.running == 0 && now - burst.last_end > kLongestPause) {
    burst.began = now;
    burst.done = 0;
  }
  ++burst.running;
  shown_ = now - burst.began > kQuietFor && wants_progress();
  const int done = burst.done;
  lock.unlock();
  if (shown_)
    (void)std::fprintf(stderr, "%sEspalier is compiling kernels for their first use: %d done",
                       kEraseLine, done);
}

Compiling::~Compiling() {
  if (shown_) (void)std::fputs(kEraseLine, stderr);
  Burst& burst = current_burst();
  const std::lock_guard lock(burst.mutex);
  burst.last_end = Burst::Clock::now();
  burst.done += kernels_;
  --burst.running;
}

}  // namespace espalier::detail::backend
