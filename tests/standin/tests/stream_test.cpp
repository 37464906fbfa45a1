// Work is deferred, so each missing wait gives a wrong answer, and each wait the right one.
#include "device.hpp"

namespace {

struct Streams : Device {
  Streams() {
    ok(cuMemHostAlloc(reinterpret_cast<void**>(&pinned), sizeof(int), 0));
    *pinned = -1;
    ok(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    ok(cuCtxSynchronize());
  }

  static CUstream stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
    CUstream created = nullptr;
    ok(cuStreamCreate(&created, flags));
    return created;
  }
  void set(int value, CUstream on) const { ok(cuMemsetD32Async(cell.address, value, 1, on)); }
  void download(CUstream on) const { ok(cuMemcpyDtoHAsync(pinned, cell.address, sizeof(int), on)); }

  Buffer<int> cell{std::vector{0}};
  int* pinned = nullptr;
  CUevent event = nullptr;
};

}  // namespace

TEST_CASE_METHOD(Streams, "a download to pinned memory needs a wait", "[driver]") {
  CUstream own = stream();
  set(5, own);
  download(own);
  CHECK(*pinned == -1);
  ok(cuStreamSynchronize(stream()));
  CHECK(*pinned == -1);
  ok(cuStreamSynchronize(own));
  CHECK(*pinned == 5);
}

TEST_CASE_METHOD(Streams, "uploads stage pageable memory, but not pinned", "[driver]") {
  int pageable = 1;
  ok(cuMemcpyHtoDAsync(cell.address, &pageable, sizeof(int), nullptr));
  pageable = 2;
  CHECK(cell.read()[0] == 1);
  *pinned = 1;
  ok(cuMemcpyHtoDAsync(cell.address, pinned, sizeof(int), nullptr));
  *pinned = 2;
  CHECK(cell.read()[0] == 2);
}

TEST_CASE_METHOD(Streams, "one stream sees another's work only through an event", "[driver]") {
  const bool waits = GENERATE(false, true), whole_context = GENERATE(false, true);
  CUstream producer = stream(), consumer = stream();
  set(5, producer);
  ok(cuEventRecord(event, producer));
  set(6, producer);
  if (waits) ok(cuStreamWaitEvent(consumer, event, 0));
  // Neither changes what the consumer waits for.
  ok(cuEventRecord(event, producer));
  ok(cuStreamDestroy(producer));
  download(consumer);
  ok(whole_context ? cuCtxSynchronize() : cuStreamSynchronize(consumer));
  CHECK(*pinned == (waits ? 5 : 0));
  ok(cuEventSynchronize(event));
  CHECK(cell.read()[0] == 6);
}

TEST_CASE_METHOD(Streams, "the NULL stream is ordered with blocking streams", "[driver]") {
  const bool blocking = GENERATE(false, true);
  CUstream own = stream(blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
  SECTION("after them") {
    set(5, own);
    CHECK(cell.read()[0] == (blocking ? 5 : 0));
  }
  SECTION("before them") {
    set(5, nullptr);
    download(own);
    ok(cuStreamSynchronize(own));
    CHECK(*pinned == (blocking ? 5 : 0));
  }
}

TEST_CASE_METHOD(Streams, "an event is not ready when it is first queried", "[driver]") {
  CHECK(cuEventQuery(event) == CUDA_SUCCESS);
  download(nullptr);
  ok(cuEventRecord(event, nullptr));
  CHECK(cuEventQuery(event) == CUDA_ERROR_NOT_READY);
  CHECK(*pinned == -1);
  CHECK(cuEventQuery(event) == CUDA_SUCCESS);
  CHECK(*pinned == 0);
}

TEST_CASE_METHOD(Streams, "destroyed streams and events are refused", "[driver]") {
  CUstream own = stream();
  ok(cuStreamDestroy(own));
  ok(cuEventDestroy(event));
  CHECK_THAT(fault_of(cuStreamSynchronize(own), CUDA_ERROR_INVALID_HANDLE), says("stream"));
  CHECK_THAT(fault_of(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE), says("event"));
}

TEST_CASE_METHOD(Streams, "a fault comes at the next wait, and stays", "[driver]") {
  Program("KERNEL stray(int* x) { x[1] = 0; }").launch("stray", {}, cell);
  download(nullptr);
  CHECK(cuStreamSynchronize(nullptr) == CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK(*pinned == -1);
  CUdeviceptr address = 0;
  CHECK(cuMemAlloc(&address, 4) == CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK_THAT(device_fault(CUDA_ERROR_ILLEGAL_ADDRESS), says("kernel stray"));
  CHECK(cuMemAlloc(&address, 4) == CUDA_SUCCESS);
}
