// Stream capture: what a graph replays, and each rule that invalidates one.
#include <thread>

#include "device.hpp"

namespace {

struct Capturing : Device {
  Capturing() {
    ok(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    ok(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    ok(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    ok(cuCtxSynchronize());
  }

  void begin(CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL) const {
    ok(cuStreamBeginCapture(stream, mode));
  }
  CUresult set(int value, CUstream on) const {
    return cuMemsetD32Async(cell.address, value, 1, on);
  }
  CUresult end() { return cuStreamEndCapture(stream, &graph); }
  void follow(CUstream waiting, CUstream leading) const {
    ok(cuEventRecord(event, leading));
    ok(cuStreamWaitEvent(waiting, event, 0));
  }
  void check_spoilt(CUresult result, CUresult expected) {
    CHECK_THAT(fault_of(result, expected), says("capture"));
    fault_of(set(1, stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    CHECK(end() == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    CHECK(graph == nullptr);
  }

  Buffer<int> cell{std::vector{0}};
  CUstream stream = nullptr, other = nullptr;
  CUevent event = nullptr;
  CUgraph graph = nullptr;
};

CUresult allocate_a_byte() {
  CUdeviceptr memory = 0;
  return cuMemAlloc(&memory, 1);
}

}  // namespace

TEST_CASE_METHOD(Capturing, "a graph runs when launched, and keeps its objects", "[driver]") {
  begin();
  ok(set(1, stream));
  follow(other, stream);
  ok(set(2, other));
  follow(stream, other);
  ok(end());
  CHECK(cell.read()[0] == 0);

  CUresult in_destructor = CUDA_SUCCESS;
  CUuserObject object = nullptr;
  const CUhostFn destroy = [](void* result) { *static_cast<CUresult*>(result) = cuInit(0); };
  ok(cuUserObjectCreate(&object, &in_destructor, destroy, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  ok(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
  CUgraphExec executable = nullptr;
  ok(cuGraphInstantiateWithFlags(&executable, graph, 0));
  ok(cuGraphDestroy(graph));
  ok(cuGraphLaunch(executable, stream));
  ok(cuGraphExecDestroy(executable));
  CHECK(in_destructor == CUDA_SUCCESS);
  CHECK(cell.read()[0] == 2);
  fault_of(in_destructor, CUDA_ERROR_NOT_PERMITTED);
}

TEST_CASE_METHOD(Capturing, "no mode lets a capture wait or reach outside itself", "[driver]") {
  constexpr auto relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
  constexpr auto unsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  int value = 0;
  fault_of(cuStreamBeginCapture(nullptr, relaxed), unsupported);
  begin(relaxed);
  check_spoilt(cuStreamSynchronize(stream), unsupported);
  begin(relaxed);
  check_spoilt(cuCtxSynchronize(), unsupported);
  begin(relaxed);
  check_spoilt(cuMemcpyHtoDAsync(cell.address, &value, sizeof value, stream), unsupported);
  begin(relaxed);
  CUstreamCaptureStatus status{};
  CHECK(cuStreamIsCapturing(nullptr, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  check_spoilt(set(1, nullptr), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  begin(relaxed);
  ok(cuEventRecord(event, other));
  check_spoilt(cuStreamWaitEvent(stream, event, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  begin(relaxed);
  ok(cuEventRecord(event, stream));
  check_spoilt(cuEventQuery(event), CUDA_ERROR_CAPTURED_EVENT);
  begin(relaxed);
  follow(other, stream);
  ok(set(1, other));
  fault_of(end(), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

TEST_CASE_METHOD(Capturing, "modes say who may allocate during a capture", "[driver]") {
  const auto on_another_thread = [&] {
    CUresult result = CUDA_SUCCESS;
    std::thread([&] {
      cuCtxSetCurrent(context);
      result = allocate_a_byte();
    }).join();
    return result;
  };
  begin();
  check_spoilt(on_another_thread(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

  begin(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  ok(on_another_thread());
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  ok(cuThreadExchangeStreamCaptureMode(&mode));
  ok(allocate_a_byte());
  ok(cuThreadExchangeStreamCaptureMode(&mode));
  check_spoilt(allocate_a_byte(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

TEST_CASE_METHOD(Capturing, "only timed events that were reached have times", "[driver]") {
  CUevent start = nullptr, stop = nullptr;
  ok(cuEventCreate(&start, CU_EVENT_DEFAULT));
  ok(cuEventCreate(&stop, CU_EVENT_DEFAULT));
  for (CUevent each : {start, event, stop}) ok(cuEventRecord(each, other));
  float milliseconds = 0;
  CHECK(cuEventElapsedTime(&milliseconds, start, stop) == CUDA_ERROR_NOT_READY);
  ok(cuEventSynchronize(stop));
  ok(cuEventElapsedTime(&milliseconds, start, stop));
  fault_of(cuEventElapsedTime(&milliseconds, start, event), CUDA_ERROR_INVALID_HANDLE);
}
