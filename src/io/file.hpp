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

/// Makes untrusted text safe for a message: replaces control characters, and shortens a long text.
std::string abridged(std::string_view text);

/// The base of `InputFile` and `OutputFile`: an open stream, and the op and path for its errors.
class NamedFile {
 public:
  const char* op() const { return op_; }
  const std::string& path() const { return path_; }

  /// Returns "op: 'path' words".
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
  /// Throws unless exactly `count` bytes remain. `what` describes them in the error.
  void expect_rest(std::uint64_t count, const char* what) const;

  /// Returns the file's first bytes, up to `most`, without moving the read position.
  std::string peek(std::size_t most) const;
  void read(void* bytes, std::size_t count);
  /// Reads `count` bytes. It checks that the file has that many before it allocates.
  std::string read(std::uint64_t count, const char* what);
  std::string read_rest() { return read(remaining_, "the rest"); }
  /// Resizes a buffer for this file's contents, or throws an `OutOfMemoryError` that names it.
  void make_room(std::string& bytes, std::uint64_t size) const;
  /// Memory-maps the rest of the file, read-only. The mapping may outlive this object.
  std::shared_ptr<const std::uint8_t> map_rest();

 private:
  void expect(std::uint64_t count, const char* what) const;

  std::uint64_t size_ = 0, remaining_ = 0;
};

/// A file that is written atomically. The data goes to a temporary file, the draft, in the same
/// folder, and `publish` renames that onto the path. So no reader sees a partial file.
class OutputFile : public NamedFile {
 public:
  OutputFile(const char* op, std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(const void* bytes, std::size_t count);
  void write(std::string_view bytes) { write(bytes.data(), bytes.size()); }
  /// Writes the tensor's elements, from any device.
  void write(const Tensor& tensor);
  void publish();

 private:
  /// Calls `create` with new names beside the path, until it finds one that is free.
  template <class Create>
  void name_draft(const Create& create);

  std::string draft_;  ///< Empty while the draft has no name, and once it is published.
};

}  // namespace espalier::detail
