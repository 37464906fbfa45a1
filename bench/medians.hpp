// Reporting each benchmark's median.
#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <vector>

namespace bench {

/// Prints a table, a line at a time, or else one JSON object at the end.
class Medians : public benchmark::BenchmarkReporter {
 public:
  /// `work` describes each benchmark by its name.
  Medians(bool json, std::map<std::string, std::string> work)
      : json_(json), work_(std::move(work)) {}

  bool ReportContext(const Context&) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  bool json_;
  std::map<std::string, std::string> work_;
  std::string members_;
};

}  // namespace bench
