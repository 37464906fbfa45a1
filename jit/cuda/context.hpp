// Scopes that set up a thread's CUDA state for calls to the driver, and restore it afterwards.
#pragma once

#include "cuda/driver.hpp"
#include "espalier/core/cuda.hpp"

namespace espalier::detail::cuda {

class CurrentContext {
 public:
  explicit CurrentContext(Driver::Handle context) {
    driver().check(driver().push_context(context), "entering the context");
  }
  CurrentContext(const CurrentContext&) = delete;
  ~CurrentContext() {
    Driver::Handle left = nullptr;
    driver().pop_context(&left);
  }
};

/// Puts this thread in relaxed capture mode, for calls that no graph needs to replay, such as an
/// allocation or a wait for another stream. Otherwise they would invalidate a capture in progress,
/// even one on another thread.
class OutsideCapture {
 public:
  OutsideCapture() { exchange(); }
  OutsideCapture(const OutsideCapture&) = delete;
  ~OutsideCapture() { exchange(); }

 private:
  void exchange() {
    if (driver().exchange_capture_mode != nullptr) driver().exchange_capture_mode(&mode_);
  }

  int mode_ = Driver::kRelaxedMode;
};

/// A non-blocking stream that the library owns. Its context must be current.
class PrivateStream {
 public:
  PrivateStream() {
    driver().check(driver().create_stream(&handle_, Driver::kNonBlocking), "making a stream");
  }
  PrivateStream(const PrivateStream&) = delete;
  ~PrivateStream() { driver().destroy_stream(handle_); }

  Driver::Handle handle() const { return handle_; }

 private:
  Driver::Handle handle_ = nullptr;
};

/// This thread's current stream on a GPU.
ChosenStream& chosen_stream(Device device);

}  // namespace espalier::detail::cuda
