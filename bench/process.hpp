// The time and the memory that this process takes.
#pragma once

#include <chrono>
#include <fstream>
#include <string>

namespace bench {

/// A line of /proc/self/status, such as "VmRSS:".
inline double megabytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) continue;
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

inline void forget_peak_memory() { std::ofstream("/proc/self/clear_refs") << 5; }

template <class Action>
double seconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace bench
