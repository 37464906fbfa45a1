// Files whose failures are errors that name the op, the path and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "core/text.hpp"

namespace espalier {
class Tensor;
}

namespace espalier::detail {

/// Fit for a message, whatever a file had in it: on one line, and without its middle if it is long.
std::string abridged(std::string_view text);

/// What reading and writing share: an open stream, and the words for its errors.
class NamedFile {
 public:
  const char* op() const { return op_; }
  const std::string& path() const { return path_; }

  /// "op: 'path' words".
  std::string message(std::string_view words) const;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw Error(message(str(parts...)));
  }

 protected:
  NamedFile(const char* op, std::string path);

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

  std::uint64_t size() const { return size_; }
  std::uint64_t remaining() const { return remaining_; }
  /// Refuses a file that does not end with exactly `count` more bytes, which are `what`.
  void expect_rest(std::uint64_t count, const char* what) const;

  /// The file's first bytes, up to `most`. It does not move the place of the next read.
  std::string peek(std::size_t most) const;
  void read(void* bytes, std::size_t count);
  /// Allocates only once it knows that the file has so many.
  std::string read(std::uint64_t count, const char* what);
  std::string read_rest() { return read(remaining_, "the rest"); }
  /// The rest, as read-only pages that outlast this.
  std::shared_ptr<const std::uint8_t> map_rest();

 private:
  void expect(std::uint64_t count, const char* what) const;

  std::uint64_t size_ = 0, remaining_ = 0;
};

/// Written beside its path and renamed onto it by `publish`, so that no reader sees a part of it.
class OutputFile : public NamedFile {
 public:
  OutputFile(const char* op, std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(const void* bytes, std::size_t count);
  void write(std::string_view bytes) { write(bytes.data(), bytes.size()); }
  /// Its elements, from any device.
  void write(const Tensor& tensor);
  void publish();

 private:
  /// Calls `create` with new names beside the path, until it finds one that is free.
  template <class Create>
  void name_draft(const Create& create);

  std::string draft_;  ///< Empty while the draft has no name, and once it is published.
};

}  // namespace espalier::detail
