#include "ir/grad_edge.hpp"

#include <atomic>
#include <utility>

namespace espalier::detail::ir {
namespace {

constinit std::atomic<u64> grad_fns_made{0};
constinit thread_local bool tracking = true;

}  // namespace

GradFn::GradFn(Device its_device, int its_results)
    : order(++grad_fns_made), device(its_device), results(its_results) {}

bool grad_enabled() { return tracking; }

bool GradMode::exchange(bool enabled) { return std::exchange(tracking, enabled); }

}  // namespace espalier::detail::ir
