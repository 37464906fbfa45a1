// Shared libraries that may be absent.
#pragma once

#include <dlfcn.h>

#include <string>
#include <vector>

#include "core/fork.hpp"
#include "core/text.hpp"

namespace espalier::detail {

/// A shared library, loaded from the first of several candidate files that opens. It is never
/// unloaded.
class Library {
 public:
  /// A function that converts to whatever pointer type it is assigned to.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  /// Error messages start with `op`, which must be a string literal because the pointer is kept.
  Library(const char* op, const std::vector<std::string>& files, std::string_view if_missing)
      : op_(op) {
    for (const std::string& file : files) {
      const NoFork loading;
      handle_ = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
      file_ = file;
      if (handle_ != nullptr) return;
    }
    fail(op_, if_missing);
  }

  /// Null if there is no such function.
  Symbol find(const char* name) const { return {::dlsym(handle_, name)}; }

  Symbol operator[](const char* name) const {
    const Symbol symbol = find(name);
    if (symbol.address == nullptr) fail(op_, file_, " is too old: it has no ", name);
    return symbol;
  }

  const std::string& file() const { return file_; }

 private:
  const char* op_;
  void* handle_ = nullptr;
  std::string file_;
};

}  // namespace espalier::detail
