// Just enough of a CUDA program for the tests: a context, buffers, and kernels compiled by NVRTC.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>
#include <vector>

#include "../standin.h"
#include "support/catch.hpp"

/// Requires success, and shows the stand-in's message otherwise.
void ok(CUresult result);

const Standin& controls();
/// 80 for sm_80.
int architecture();

/// The fixture of every test: device 0's context, new and current, and every control at rest.
struct Device {
  Device();
  ~Device();
  CUcontext context = nullptr;
};

/// Requires that `result` is `expected`, and came with a fault. Clears it and gives its message.
std::string fault_of(CUresult result, CUresult expected);
/// The same for a fault that the device reports when it is next waited for.
std::string device_fault(CUresult expected = CUDA_ERROR_LAUNCH_FAILED);

/// Memory that lasts as long as the context.
template <class T>
struct Buffer {
  /// Never written.
  explicit Buffer(size_t length) : size(length) { ok(cuMemAlloc(&address, size * sizeof(T))); }
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size()) {
    ok(cuMemcpyHtoDAsync(address, values.data(), size * sizeof(T), nullptr));
  }

  std::vector<T> read() const {
    std::vector<T> values(size);
    ok(cuMemcpyDtoHAsync(values.data(), address, size * sizeof(T), nullptr));
    return values;
  }

  CUdeviceptr address = 0;  ///< First, so that a Buffer can be passed as a kernel's pointer.
  size_t size;
};

template <class F>
auto tabulate(size_t size, F value) {
  std::vector<decltype(value(0))> values;
  values.reserve(size);
  for (size_t index = 0; index < size; ++index) values.push_back(value(static_cast<int>(index)));
  return values;
}

/// Well-mixed bits that depend on `index` alone.
uint64_t noise(uint64_t index);

struct Grid {
  unsigned blocks = 1, threads = 32, shared_bytes = 0;
  CUstream stream = nullptr;
};

/// PTX for the device, from kernels/prelude.cuh followed by `source`.
std::string to_ptx(const std::string& source, std::vector<std::string> options = {});

class Program {
 public:
  explicit Program(const std::string& source, std::vector<std::string> options = {});

  CUfunction function(const std::string& name) const;

  template <class... Arguments>
  CUresult try_launch(const std::string& name, Grid grid, Arguments... arguments) const {
    void* pointers[] = {&arguments..., nullptr};
    return cuLaunchKernel(function(name), grid.blocks, 1, 1, grid.threads, 1, 1, grid.shared_bytes,
                          grid.stream, pointers, nullptr);
  }

  template <class... Arguments>
  void launch(const std::string& name, Grid grid, Arguments... arguments) const {
    ok(try_launch(name, grid, arguments...));
  }

  CUmodule handle = nullptr;
};

/// Finishes queued work, and gives the counts of the last launch.
const StandinLaunch& last_launch();
