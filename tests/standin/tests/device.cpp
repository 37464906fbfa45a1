#include "device.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <stdexcept>

void ok(CUresult result) {
  StandinFault fault{};
  if (result != CUDA_SUCCESS) controls().take_fault(&fault);
  INFO(fault.message);
  REQUIRE(result == CUDA_SUCCESS);
}

const Standin& controls() {
  static const Standin* const found = standin_find();
  if (!found) throw std::runtime_error("libcuda.so.1 is not the stand-in");
  return *found;
}

int architecture() {
  int major = 0, minor = 0;
  ok(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  ok(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
  return 10 * major + minor;
}

Device::Device() {
  ok(cuInit(0));
  ok(cuDevicePrimaryCtxRetain(&context, 0));
  ok(cuCtxSetCurrent(context));
  controls().reset();
}

Device::~Device() {
  cuCtxSetCurrent(nullptr);
  cuDevicePrimaryCtxRelease(0);
  controls().fail_allocation(0);
  controls().limit_memory(UINT64_MAX);
  controls().shuffle(0);
  // A fault that the test did not ask about is a failure.
  StandinFault fault{};
  controls().take_fault(&fault);
  CHECK(std::string(fault.message).empty());
}

std::string fault_of(CUresult result, CUresult expected) {
  StandinFault fault{};
  const bool faulted = controls().take_fault(&fault);
  INFO(fault.message);
  REQUIRE(result == expected);
  REQUIRE(faulted);
  REQUIRE(fault.result == expected);
  return fault.message;
}

std::string device_fault(CUresult expected) { return fault_of(cuCtxSynchronize(), expected); }

uint64_t noise(uint64_t index) {
  uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93;
  return bits ^ bits >> 32;
}

std::string to_ptx(const std::string& source, std::vector<std::string> options) {
  int major = 0, minor = 0;
  nvrtcVersion(&major, &minor);
  // From 12.9 NVRTC would use the driver for a cache of its own.
  if (100 * major + minor >= 1209) options.emplace_back("--no-cache");
  const auto names_target = [](const std::string& option) { return option.starts_with("-arch"); };
  if (std::ranges::none_of(options, names_target))
    options.push_back("-arch=compute_" + std::to_string(architecture()));
  options.insert(options.end(), {"-std=c++17", "-fmad=false", "-w", std::string("-I") + KERNELS});
  std::vector<const char*> flags;
  flags.reserve(options.size());
  for (const std::string& option : options) flags.push_back(option.c_str());

  const std::string text = "#include \"prelude.cuh\"\n" + source;
  nvrtcProgram program = nullptr;
  REQUIRE(nvrtcCreateProgram(&program, text.c_str(), "test.cu", 0, nullptr, nullptr) == 0);
  const bool compiled = nvrtcCompileProgram(program, int(flags.size()), flags.data()) == 0;
  size_t size = 0;
  (compiled ? nvrtcGetPTXSize : nvrtcGetProgramLogSize)(program, &size);
  std::string output(size, '\0');
  (compiled ? nvrtcGetPTX : nvrtcGetProgramLog)(program, output.data());
  nvrtcDestroyProgram(&program);
  if (!compiled) FAIL(output);
  return output;
}

Program::Program(const std::string& source, std::vector<std::string> options) {
  ok(cuModuleLoadData(&handle, to_ptx(source, std::move(options)).c_str()));
}

CUfunction Program::function(const std::string& name) const {
  CUfunction found = nullptr;
  ok(cuModuleGetFunction(&found, handle, name.c_str()));
  return found;
}

const StandinLaunch& last_launch() {
  const StandinLaunch* launch = controls().launch(controls().launch_count() - 1);
  ok(cuCtxSynchronize());
  REQUIRE(launch != nullptr);
  return *launch;
}
