// The exceptions that the library throws.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace espalier {

/// The base of every exception that the library throws, except that `std::bad_alloc` from a failed
/// `new` passes through. The message names the op, the rule that was broken and the values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown when a device or the host has no memory for a tensor or an index map. The operands are
/// unchanged, so the call may be repeated once memory has been freed.
class OutOfMemoryError : public Error {
 public:
  using Error::Error;
};

/// Thrown when a kernel fails to compile. The library stays usable.
class CompileError : public Error {
 public:
  CompileError(const std::string& summary, std::string log, std::string source_path)
      : Error(summary + " (source: " + source_path + ")\n" + log),
        log_(std::move(log)),
        source_path_(std::move(source_path)) {}

  /// `log` returns the compiler's output, and `source_path` the file with the kernel's source.
  const std::string& log() const noexcept { return log_; }
  const std::string& source_path() const noexcept { return source_path_; }

 private:
  std::string log_;
  std::string source_path_;
};

}  // namespace espalier
