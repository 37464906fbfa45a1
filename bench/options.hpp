// The command line of scripts/bench.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace bench {

struct Options {
  std::string data;
  std::string save_data, save_cases, scan, dtype;
  std::vector<std::string> only;
  int resolution = 0;
  /// 0 for all.
  int rows = 0;
  int rounds = 7;
  bool json = false, overhead = false, scaling = false, check = false;
  bool small = false, sweep = false, launches = false;

  /// Whether `--only` names it, or is absent.
  bool wants(const std::string& name) const;
  /// Throws if `--only` names something else.
  void require_known(const std::vector<std::string>& names) const;
};

/// The body of a `main`. It skips Google Benchmark's flags, which begin with `--benchmark_`.
int run_with_options(int argc, char** argv, int default_resolution,
                     const std::function<void(const Options&)>& run);

}  // namespace bench
