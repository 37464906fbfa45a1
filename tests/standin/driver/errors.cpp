// Names and descriptions of the results that the stand-in can give.
#include <cuda.h>

namespace {

struct Result {
  CUresult code;
  const char* name;
  const char* description;
};

#define RESULT(code, description) \
  { code, #code, description }

constexpr Result kResults[] = {
    RESULT(CUDA_SUCCESS, "no error"),
    RESULT(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    RESULT(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    RESULT(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialized"),
    RESULT(CUDA_ERROR_NO_DEVICE, "there is no device"),
    RESULT(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    RESULT(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    RESULT(CUDA_ERROR_NO_BINARY_FOR_GPU, "the image has no code for this device"),
    RESULT(CUDA_ERROR_INVALID_PTX, "the PTX was refused"),
    RESULT(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    RESULT(CUDA_ERROR_NOT_FOUND, "no such symbol"),
    RESULT(CUDA_ERROR_NOT_READY, "the work has not finished"),
    RESULT(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
    RESULT(CUDA_ERROR_LAUNCH_TIMEOUT, "the launch timed out"),
    RESULT(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
    RESULT(CUDA_ERROR_ILLEGAL_INSTRUCTION, "illegal instruction"),
    RESULT(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    RESULT(CUDA_ERROR_LAUNCH_FAILED, "the launch failed"),
    RESULT(CUDA_ERROR_ILLEGAL_STATE, "the resource is in the wrong state"),
    RESULT(CUDA_ERROR_NOT_PERMITTED, "not permitted"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoilt the capture"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures would merge"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "the capture has unjoined work"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a dependency would leave the capture"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the NULL stream would wait for a capture"),
    RESULT(CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture"),
    RESULT(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread"),
    RESULT(CUDA_ERROR_NOT_SUPPORTED, "not supported")};

CUresult look_up(CUresult code, const char* Result::*field, const char** text) {
  if (!text) return CUDA_ERROR_INVALID_VALUE;
  *text = nullptr;
  for (const Result& result : kResults) {
    if (result.code == code) *text = result.*field;
  }
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

CUresult cuGetErrorName(CUresult code, const char** name) {
  return look_up(code, &Result::name, name);
}

CUresult cuGetErrorString(CUresult code, const char** description) {
  return look_up(code, &Result::description, description);
}
