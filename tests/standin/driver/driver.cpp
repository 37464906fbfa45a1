// Initialisation, the devices, and the reporting of errors.
#include "driver/driver.hpp"

#include <cstdio>
#include <cstdlib>

namespace standin {
namespace {

/// Those of a V100, a T4, an A100, an RTX 4090, an H100, an RTX 5090, and a GPU that no NVRTC
/// knows.
constexpr Architecture kArchitectures[] = {
    {70, 80, 96 * 1024},   {75, 40, 64 * 1024},   {80, 108, 163 * 1024}, {89, 128, 99 * 1024},
    {90, 132, 227 * 1024}, {120, 170, 99 * 1024}, {990, 170, 99 * 1024}};

constexpr uint64_t kMaxDevices = 64;
constexpr Check kNotPermitted{"not permitted", CUDA_ERROR_NOT_PERMITTED};

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  if (!text || *text == '\0') return otherwise;
  char* end = nullptr;
  const uint64_t value = std::strtoull(text, &end, 10);
  if (*end != '\0') fail(check::invalid_value, "%s must be a number, but is `%s`", name, text);
  return value;
}

Architecture chosen_architecture() {
  const uint64_t version = setting("ESPALIER_STANDIN_ARCH", 80);
  for (const Architecture& each : kArchitectures) {
    if (version == static_cast<uint64_t>(each.version)) return each;
  }
  fail(check::invalid_value, "ESPALIER_STANDIN_ARCH must be 70, 75, 80, 89, 90, 120 or 990");
}

void initialize(Driver& state) {
  state.architecture = chosen_architecture();
  int& multiprocessors = state.architecture.multiprocessors;
  multiprocessors = static_cast<int>(setting("ESPALIER_STANDIN_MULTIPROCESSORS", multiprocessors));
  state.shuffle_seed = setting("ESPALIER_STANDIN_SHUFFLE", state.shuffle_seed);
  const uint64_t devices = setting("ESPALIER_STANDIN_DEVICES", 1);
  require(devices <= kMaxDevices, "ESPALIER_STANDIN_DEVICES must be at most 64");
  if (devices == 0) throw Answer{CUDA_ERROR_NO_DEVICE};
  for (int device = 0; device < static_cast<int>(devices); ++device) {
    state.contexts.push_back({device});
  }
  state.initialized = true;
}

thread_local bool in_callback = false;

CUresult guard(const char* name, const std::function<void()>& body) {
  // A callback's thread has the lock already.
  if (in_callback) return report(name, {kNotPermitted, "a callback may not call CUDA"});
  const std::lock_guard lock(driver().mutex);
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Fault& fault) {
    return report(name, fault);
  } catch (const Answer& answer) {
    return answer.result;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

int attribute_value(CUdevice_attribute attribute) {
  const Architecture& architecture = driver().architecture;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return architecture.version / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return architecture.version % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return architecture.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return architecture.shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kDefaultSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMaxThreads;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 40 << 20;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kLanes;
    default: fail(check::not_supported, "device attribute %d", attribute);
  }
}

}  // namespace

Driver& driver() {
  static auto* const state = new Driver;
  return *state;
}

CUresult report(const char* where, const Fault& fault) {
  StandinFault& kept = driver().last_fault.emplace(StandinFault{fault.check.result});
  std::snprintf(kept.check, sizeof kept.check, "%s", fault.check.name);
  std::snprintf(kept.message, sizeof kept.message, "CUDA stand-in: %s: %s: %s", where,
                fault.check.name, fault.detail.c_str());
  std::fprintf(stderr, "%s\n", kept.message);
  return fault.check.result;
}

CUresult enter(const char* name, const std::function<void()>& body) {
  return guard(name, [&] {
    if (!driver().initialized) fail(check::not_initialized, "cuInit has not succeeded");
    body();
  });
}

void call_back(CUhostFn function, void* argument) {
  in_callback = true;
  function(argument);
  in_callback = false;
}

void require(bool condition, const char* complaint) {
  if (!condition) fail(check::invalid_value, "%s", complaint);
}

Context& primary_context(CUdevice device) {
  auto& contexts = driver().contexts;
  if (static_cast<size_t>(device) >= contexts.size()) {
    fail(check::invalid_device, "there is no device %d", device);
  }
  return contexts[device];
}

}  // namespace standin

using namespace standin;

CUresult cuInit(unsigned flags) {
  return guard(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    if (!driver().initialized) initialize(driver());
  });
}

CUresult cuDriverGetVersion(int* version) {
  return guard(__func__, [&] {
    output(version) = static_cast<int>(setting("ESPALIER_STANDIN_VERSION", CUDA_VERSION));
  });
}

CUresult cuDeviceGetCount(int* count) {
  return enter(__func__, [&] { output(count) = static_cast<int>(driver().contexts.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return enter(__func__, [&] { output(device) = primary_context(ordinal).device; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return enter(__func__, [&] {
    primary_context(device);
    require(name && length > 0, "there is no room for the name");
    std::snprintf(name, length, "Espalier stand-in (sm_%d)", driver().architecture.version);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return enter(__func__, [&] {
    primary_context(device);
    output(value) = attribute_value(attribute);
  });
}
