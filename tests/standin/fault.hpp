// The checks that the stand-in makes, and the exception that reports a failed one.
#pragma once

#include <cuda.h>

#include <string>
#include <string_view>

namespace standin {

struct Check {
  const char* name;
  CUresult result;

  bool operator==(const Check& other) const { return std::string_view(name) == other.name; }
};

// Where hardware is silent there is no result to imitate, and a check gives LAUNCH_FAILED.
namespace check {
constexpr Check out_of_bounds{"out of bounds", CUDA_ERROR_ILLEGAL_ADDRESS};
constexpr Check use_after_free{"use after free", CUDA_ERROR_ILLEGAL_ADDRESS};
constexpr Check wrong_device{"wrong device", CUDA_ERROR_ILLEGAL_ADDRESS};
constexpr Check misaligned{"misaligned", CUDA_ERROR_MISALIGNED_ADDRESS};
constexpr Check never_written{"never written", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check stale_read{"stale read", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check shared_race{"shared race", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check copy_in_flight{"copy in flight", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check divergent_barrier{"divergent barrier", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check divergent_warp{"divergent warp", CUDA_ERROR_ILLEGAL_INSTRUCTION};
constexpr Check bad_operand{"bad operand", CUDA_ERROR_ILLEGAL_INSTRUCTION};
constexpr Check trap{"trap", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check missing_proxy_fence{"missing proxy fence", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check accumulator_in_flight{"accumulator in flight", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check stage_in_use{"stage in use", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check wrong_byte_count{"wrong byte count", CUDA_ERROR_LAUNCH_FAILED};
constexpr Check deadlock{"deadlock", CUDA_ERROR_LAUNCH_TIMEOUT};
constexpr Check no_progress{"no progress", CUDA_ERROR_LAUNCH_TIMEOUT};

constexpr Check invalid_ptx{"invalid PTX", CUDA_ERROR_INVALID_PTX};
constexpr Check launch_limit{"launch limit", CUDA_ERROR_INVALID_VALUE};
constexpr Check invalid_value{"invalid value", CUDA_ERROR_INVALID_VALUE};
constexpr Check invalid_handle{"invalid handle", CUDA_ERROR_INVALID_HANDLE};
constexpr Check invalid_device{"invalid device", CUDA_ERROR_INVALID_DEVICE};
constexpr Check no_context{"no context", CUDA_ERROR_INVALID_CONTEXT};
constexpr Check destroyed_context{"destroyed context", CUDA_ERROR_CONTEXT_IS_DESTROYED};
constexpr Check not_initialized{"not initialized", CUDA_ERROR_NOT_INITIALIZED};
constexpr Check not_supported{"not supported", CUDA_ERROR_NOT_SUPPORTED};
}  // namespace check

/// Thrown where the mistake is seen; each layer that it passes adds what it knows of the place.
struct Fault {
  Check check;
  std::string detail;
};

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(Check check, const char* pattern, ...);

}  // namespace standin
