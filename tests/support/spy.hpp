// Watching the library's calls to the CUDA driver.
#pragma once

#include <functional>
#include <utility>

#include "cuda/driver.hpp"

/// While it lives, `watch` sees the arguments of each call of one entry point, before the driver
/// does. Only one spy of a signature may live at a time.
template <class... Args>
class Spy {
 public:
  using Entry = int (*)(Args...);

  template <class Watch>
  Spy(Entry espalier::detail::cuda::Driver::*member, Watch watch)
      : slot_(const_cast<espalier::detail::cuda::Driver&>(espalier::detail::cuda::driver()).*
              member) {
    watch_ = std::move(watch);
    real_ = slot_;
    slot_ = [](Args... args) { return watch_(args...), real_(args...); };
  }
  Spy(const Spy&) = delete;
  ~Spy() { slot_ = real_; }

 private:
  static inline std::function<void(Args...)> watch_;
  static inline Entry real_ = nullptr;
  Entry& slot_;
};
