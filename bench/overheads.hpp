// What the library costs apart from its kernels: dispatch, the JIT, and users' build times.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>
#include <vector>

namespace bench {

/// Given this as its only argument, the program calls `print_first_kernel_time` and ends.
inline constexpr const char* kFirstKernelFlag = "--first-kernel";

struct Overhead {
  std::string name;
  std::string work;
  std::function<void(benchmark::State&)> run;
  /// Whether it runs another process once for each repetition, and reports the time itself.
  bool external = true;
};

const std::vector<Overhead>& overheads();

/// Prints the seconds from a statement to its result, for the first kernel of this process.
void print_first_kernel_time();

}  // namespace bench
