// Tells a user at a terminal why a first run takes long.
#pragma once

namespace espalier::detail::backend {

/// The scope of one run of a compiler. Once runs have followed each other for two seconds, each
/// shows a line on stderr, if that is a terminal, and erases it at its end.
class Compiling {
 public:
  explicit Compiling(int kernels = 1);
  Compiling(const Compiling&) = delete;
  ~Compiling();

 private:
  int kernels_;
  bool shown_ = false;
};

}  // namespace espalier::detail::backend
