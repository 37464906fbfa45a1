// Files whose failures are errors that name the op, the path and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

#include "core/text.hpp"

namespace espalier::detail {

/// What reading and writing share: an open stream, and the words for its errors.
class NamedFile {
 public:
  /// Throws "op: 'path' message".
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(op_, '\'', path_, "' ", parts...);
  }

 protected:
  NamedFile(const char* op, std::string path) : op_(op), path_(std::move(path)) {}

  /// Refuses with the reason in `errno`.
  [[noreturn]] void refuse_system(const char* what) const;

  struct Close {
    void operator()(std::FILE* stream) const { std::fclose(stream); }
  };

  const char* op_;
  std::string path_;
  std::unique_ptr<std::FILE, Close> stream_;
};

/// A regular file, read from front to back.
class InputFile : public NamedFile {
 public:
  InputFile(const char* op, std::string path);

  std::uint64_t remaining() const { return remaining_; }
  void read(void* bytes, std::size_t count);
  std::string read_rest();
  /// The rest, as read-only pages that outlast this.
  std::shared_ptr<const std::uint8_t> map_rest();

 private:
  std::uint64_t remaining_ = 0;
};

/// Written beside its path and renamed onto it by `publish`, so that no reader sees a part of it.
class OutputFile : public NamedFile {
 public:
  OutputFile(const char* op, std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(const void* bytes, std::size_t count);
  void publish();

 private:
  std::string draft_;  ///< Empty once published.
};

}  // namespace espalier::detail
