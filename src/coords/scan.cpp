#include "coords/scan.hpp"

#include "kernels/coords/scan.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

BufferPtr scan(Device device, const kernels::Addends& addends) {
  if (addends.count == 0) return runtime::filled(device, 1, 0);
  const i64 run = runtime::run_length(device, 32), runs = ceil_div(addends.count, run);
  BufferPtr starts;
  if (runs > 1) {
    const BufferPtr sums = runtime::allocate<int>(device, runs);
    runtime::run_task(device, runs, kernels::SumRuns{addends, run, sums->as<int>()}, run);
    starts = sum_before(*sums, runs);
  }
  BufferPtr places = runtime::allocate<int>(device, addends.count + 1);
  runtime::run_task(device, runs,
                    kernels::ScanRuns{addends, run, data_of<int>(starts), places->as<int>()}, run);
  return places;
}

}  // namespace

BufferPtr count_before(const Buffer& flags, i64 count) {
  return scan(flags.device, {flags.as<kernels::u8>(), nullptr, count});
}

BufferPtr sum_before(const Buffer& values, i64 count) {
  return scan(values.device, {nullptr, values.as<int>(), count});
}

}  // namespace espalier::detail
