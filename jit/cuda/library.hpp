// Shared libraries that may be absent.
#pragma once

#include <dlfcn.h>

#include <string>
#include <vector>

#include "core/text.hpp"

namespace espalier::detail {

/// The first of several files that loads. It is never unloaded.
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

  Library(const std::vector<std::string>& files, std::string_view if_missing) {
    for (const std::string& file : files) {
      handle_ = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
      file_ = file;
      if (handle_ != nullptr) return;
    }
    fail("cuda", if_missing);
  }

  Symbol operator[](const char* name) const {
    void* address = ::dlsym(handle_, name);
    if (address == nullptr) fail("cuda", file_, " is too old: it has no ", name);
    return {address};
  }

  const std::string& file() const { return file_; }

 private:
  void* handle_ = nullptr;
  std::string file_;
};

}  // namespace espalier::detail
