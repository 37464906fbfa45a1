#include "io/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <new>
#include <system_error>

#include "runtime/devices.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {
namespace {

constexpr const char* kUnreadable = "cannot be read";
constexpr const char* kUnwritable = "cannot be written";

/// Makes a rename in `folder` survive a crash. Errors are ignored, because some file systems do not
/// support this, and the file is complete anyway.
void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

constexpr const char* kOwnDescriptors = "/proc/self/fd/";

/// Opens a file without a name, which vanishes if the process dies. Returns null if unsupported.
std::FILE* open_unnamed(const std::filesystem::path& folder) {
  if (access(kOwnDescriptors, X_OK) != 0) return nullptr;
  const int descriptor =
      open(folder.empty() ? "." : folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0) return nullptr;
  std::FILE* stream = fdopen(descriptor, "wb");
  if (stream == nullptr) close(descriptor);
  return stream;
}

constinit std::atomic<unsigned> drafts_named = 0;

}  // namespace

std::string abridged(std::string_view text) {
  constexpr std::size_t kEnd = 300;
  std::string shown = text.size() <= 2 * kEnd
                          ? std::string(text)
                          : str(text.substr(0, kEnd), "...", text.substr(text.size() - kEnd));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }, '?');
  return shown;
}

NamedFile::NamedFile(const char* op, std::string path) : op_(op), path_(std::move(path)) {
  // The system would truncate the path at the zero byte, and so open a different file.
  if (path_.find('\0') != std::string::npos) refuse("is no path: it has a zero byte");
}

std::string NamedFile::message(std::string_view words) const {
  return str(op_, ": '", abridged(path_), "' ", abridged(words));
}

void NamedFile::refuse_system(const char* what) const {
  refuse(what, ": ", std::generic_category().message(errno));
}

InputFile::InputFile(const char* op, std::string path) : NamedFile(op, std::move(path)) {
  // Check the file's type before opening it, because opening a pipe would block.
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) refuse_system(kUnreadable);
  if (!S_ISREG(status.st_mode)) refuse("is not a regular file");

  // Take the size from the open file, because another process may have replaced it in between.
  stream_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!stream_ || fstat(fileno(stream_.get()), &status) != 0) refuse_system(kUnreadable);
  size_ = remaining_ = static_cast<std::uint64_t>(status.st_size);
}

std::string InputFile::peek(std::size_t most) const {
  std::string bytes(std::min<std::uint64_t>(most, size_), '\0');
  const ssize_t count = pread(fileno(stream_.get()), bytes.data(), bytes.size(), 0);
  if (count < 0) refuse_system(kUnreadable);
  bytes.resize(count);
  return bytes;
}

void InputFile::expect(std::uint64_t count, const char* what) const {
  if (count <= remaining_) return;
  refuse("is truncated: it needs ", count, " bytes for ", what, ", and ", remaining_, " remain");
}

void InputFile::expect_rest(std::uint64_t count, const char* what) const {
  expect(count, what);
  if (count < remaining_) refuse("has ", remaining_ - count, " bytes after ", what);
}

void InputFile::read(void* bytes, std::size_t count) {
  if (count > 0 && std::fread(bytes, 1, count, stream_.get()) != count) {
    if (std::ferror(stream_.get())) refuse_system(kUnreadable);
    refuse("was truncated while it was being read");
  }
  remaining_ -= count;
}

void InputFile::make_room(std::string& bytes, std::uint64_t size) const try {
  bytes.resize(size);
} catch (const std::bad_alloc&) {
  throw OutOfMemoryError(message(str("has ", size, " bytes or more, which do not fit in memory")));
}

std::string InputFile::read(std::uint64_t count, const char* what) {
  expect(count, what);
  std::string bytes;
  make_room(bytes, count);
  read(bytes.data(), bytes.size());
  return bytes;
}

std::shared_ptr<const std::uint8_t> InputFile::map_rest() {
  const std::size_t start = ftello(stream_.get()), size = start + remaining_;
  void* pages = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(stream_.get()), 0);
  if (pages == MAP_FAILED) refuse_system("cannot be mapped into memory");
  remaining_ = 0;
  return {static_cast<const std::uint8_t*>(pages) + start,
          [pages, size](const std::uint8_t*) { munmap(pages, size); }};
}

template <class Create>
void OutputFile::name_draft(const Create& create) {
  // With its suffix, the draft's name must stay within the 255 bytes that a name may have.
  const std::string start = path_.substr(0, path_.rfind('/') + 1 + 200);
  // A name may be taken by a process that died, or by one with the same pid in another container.
  while (draft_.empty()) {
    std::string name = str(start, '.', getpid(), '-', drafts_named++, ".part");
    if (create(name.c_str())) {
      draft_ = std::move(name);
    } else if (errno != EEXIST) {
      refuse_system(kUnwritable);
    }
  }
}

OutputFile::OutputFile(const char* op, std::string path) : NamedFile(op, std::move(path)) {
  // A rename would replace a device or a pipe instead of writing to it.
  struct stat status {};
  const bool replaces = stat(path_.c_str(), &status) == 0;
  if (replaces && !S_ISREG(status.st_mode)) refuse(kUnwritable, ": it is not a regular file");

  stream_.reset(open_unnamed(std::filesystem::path(path_).parent_path()));
  if (!stream_) {
    name_draft([&](const char* name) {
      stream_.reset(std::fopen(name, "wbxe"));
      return stream_ != nullptr;
    });
  }
  // Copy the old file's permissions. This fails only on file systems that have none.
  if (replaces) fchmod(fileno(stream_.get()), status.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) std::remove(draft_.c_str());
}

void OutputFile::write(const void* bytes, std::size_t count) {
  if (count > 0 && std::fwrite(bytes, 1, count, stream_.get()) != count) refuse_system(kUnwritable);
}

void OutputFile::write(const Tensor& tensor) {
  BufferPtr buffer = buffer_of(tensor);
  if (!buffer->device.is_cpu()) buffer = runtime::copy_to(Device::cpu(), *buffer, tensor.nbytes());
  write(buffer->data, tensor.nbytes());
}

void OutputFile::publish() {
  const std::filesystem::path folder = std::filesystem::path(path_).parent_path();
  // Without fsync, a crash could leave the new name on a file whose content never reached the disk.
  if (std::fflush(stream_.get()) != 0 || fsync(fileno(stream_.get())) != 0) {
    refuse_system(kUnwritable);
  }
  // A link cannot replace a file, so an unnamed draft gets a name of its own first.
  const std::string unnamed = str(kOwnDescriptors, fileno(stream_.get()));
  name_draft([&](const char* name) {
    return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  });
  if (std::rename(draft_.c_str(), path_.c_str()) != 0) refuse_system(kUnwritable);
  draft_.clear();
  sync_folder(folder);
}

}  // namespace espalier::detail
