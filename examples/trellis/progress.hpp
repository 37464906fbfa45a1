// A progress bar on standard error.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>

/// On a terminal it redraws each stage's line as it advances. A pipe gets only the finished line.
class ProgressBar {
 public:
  void operator()(const std::string& stage, int done, int total) {
    const auto now = std::chrono::steady_clock::now();
    if (done == 0) start_ = now;
    const bool live = isatty(STDERR_FILENO) != 0;
    if (!live && done < total) return;

    const int filled = int(1. * kWidth * done / total);
    const std::string bar = std::string(filled, '#') + std::string(kWidth - filled, '.');
    const double taken = std::chrono::duration<double>(now - start_).count();
    std::fprintf(stderr, "%s%-38s [%s] %2d/%-2d %7.1f s", live ? "\r\033[K" : "", stage.c_str(),
                 bar.c_str(), done, total, taken);
    if (done == total) {
      std::fputc('\n', stderr);
    } else if (done > 0) {
      std::fprintf(stderr, ", %.0f s left", taken / done * (total - done));
    }
  }

 private:
  static constexpr int kWidth = 24;

  std::chrono::steady_clock::time_point start_;
};
