#include "medians.hpp"

#include <algorithm>
#include <cstdio>

namespace bench {
namespace {

/// Empty if it ran. Google Benchmark renamed the member in version 1.8.
template <class Run>
std::string why_skipped(const Run& run) {
  if constexpr (requires { run.skip_message; }) {
    return run.skip_message;
  } else {
    return run.error_message;
  }
}

std::string readable(double seconds) {
  const auto [scale, unit] = seconds < 1e-4 ? std::pair{1e6, "µs"}
                             : seconds < 1  ? std::pair{1e3, "ms"}
                                            : std::pair{1., "s "};
  char text[32];
  std::snprintf(text, sizeof text, "%7.2f %s", scale * seconds, unit);
  return text;
}

}  // namespace

void Medians::ReportRuns(const std::vector<Run>& runs) {
  // Repetitions come in one call, and their aggregates in another, but only if there are several.
  if (runs.empty() || runs.front().run_type != Run::RT_Iteration) return;
  const Run& first = runs.front();
  const std::string& name = first.run_name.function_name;
  if (const std::string reason = why_skipped(first); !reason.empty()) {
    std::fprintf(json_ ? stderr : stdout, "%-19s skipped: %s\n", name.c_str(), reason.c_str());
    return;
  }

  std::vector<double> times(runs.size());
  std::ranges::transform(runs, times.begin(), [](const Run& run) {
    return run.real_accumulated_time / static_cast<double>(run.iterations);
  });
  std::ranges::sort(times);
  const double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;

  if (json_) {
    members_ += (members_.empty() ? "\"" : ", \"") + name + "\": " + std::to_string(1e3 * median);
    return;
  }
  const std::string note = first.report_label.empty() ? "" : ", " + first.report_label;
  std::printf("%-19s %s %s  %s%s\n", name.c_str(), readable(median).c_str(),
              readable(times.front()).c_str(), work_.at(name).c_str(), note.c_str());
  std::fflush(stdout);
}

void Medians::Finalize() {
  if (json_) std::printf("{%s}\n", members_.c_str());
}

}  // namespace bench
