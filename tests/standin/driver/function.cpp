// Launching kernels, within the limits of the architecture and of the kernel.
#include <cinttypes>
#include <cstring>

#include "driver/queue.hpp"

namespace standin {
namespace {

void require_within(const char* what, const Dim& dim, const std::array<uint32_t, 3>& most) {
  for (int axis = 0; axis < 3; ++axis) {
    if (dim.sizes[axis] >= 1 && dim.sizes[axis] <= most[axis]) continue;
    fail(check::launch_limit, "the %s's %c is %u, outside 1 to %u", what, 'x' + axis,
         dim.sizes[axis], most[axis]);
  }
}

Dim as_dim(const std::vector<uint64_t>& sizes) {
  Dim dim{{1, 1, 1}};
  std::copy_n(sizes.begin(), std::min<size_t>(sizes.size(), 3), dim.sizes.begin());
  return dim;
}

void require_limits(const Launch& launch, const LoadedFunction& function) try {
  const Kernel& kernel = *launch.kernel;
  require_within("grid", launch.grid, kMaxGrid);
  require_within("block", launch.block, kMaxBlock);
  uint64_t most = kMaxThreads;
  if (!kernel.max_threads.empty()) most = std::min(most, as_dim(kernel.max_threads).count());
  if (launch.block.count() > most) {
    fail(check::launch_limit, "the block has %" PRIu64 " threads, but may have %" PRIu64,
         launch.block.count(), most);
  }
  if (!kernel.required_threads.empty() &&
      as_dim(kernel.required_threads).sizes != launch.block.sizes) {
    fail(check::launch_limit, "the block is not the one that .reqntid requires");
  }
  if (launch.dynamic_shared_bytes > function.dynamic_shared_limit) {
    fail(check::launch_limit, "%u bytes of dynamic shared memory, but the limit is %" PRIu64,
         launch.dynamic_shared_bytes, function.dynamic_shared_limit);
  }
} catch (Fault& fault) {
  fault.detail += "; kernel " + launch.kernel->name;
  throw;
}

std::vector<std::byte> copy_arguments(const Kernel& kernel, void* const* arguments) {
  if (kernel.parameters.empty()) return {};
  require(arguments != nullptr, "the kernel has parameters, but none were given");
  std::vector<std::byte> bytes(kernel.parameters.back().end());
  for (const Extent& parameter : kernel.parameters) {
    require(*arguments != nullptr, "a pointer to a parameter is null");
    std::memcpy(&bytes[parameter.start], *arguments++, parameter.bytes);
  }
  return bytes;
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return enter(__func__, [&] {
    current_context();
    LoadedFunction& function = *driver().functions.at(handle);
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      fail(check::not_supported, "function attribute %d", attribute);
    }
    const uint64_t most = driver().architecture.shared_bytes - function.kernel->static_shared_bytes;
    if (static_cast<uint64_t>(value) > most) {
      fail(check::launch_limit, "%d bytes of dynamic shared memory, but sm_%d leaves %s %" PRIu64,
           value, driver().architecture.version, function.kernel->name.c_str(), most);
    }
    function.dynamic_shared_limit = value;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** arguments, void** extra) {
  return enter(__func__, [&] {
    Driver& state = driver();
    const auto stream = stream_of(stream_handle);
    const LoadedFunction& function = *state.functions.at(handle);
    if (function.context != stream->context) {
      fail(check::invalid_handle, "the function was loaded in another context");
    }
    if (extra) fail(check::not_supported, "parameters must be passed in kernelParams");
    Launch launch{function.kernel,
                  {{grid_x, grid_y, grid_z}},
                  {{block_x, block_y, block_z}},
                  shared_bytes,
                  copy_arguments(*function.kernel, arguments),
                  function.context->device,
                  state.shuffle_seed,
                  state.skipping};
    require_limits(launch, function);
    if (state.skipped_kernels && std::regex_search(function.kernel->name, *state.skipped_kernels))
      return;
    submit(stream, [&state, queued = std::move(launch)] {
      state.log.push_back(run_launch(queued, state.memory));
    });
  });
}
