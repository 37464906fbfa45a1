#include "io/file.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <new>
#include <system_error>

namespace espalier::detail {
namespace {

constexpr const char* kUnreadable = "cannot be read";
constexpr const char* kUnwritable = "cannot be written";

}  // namespace

void NamedFile::refuse_system(const char* what) const {
  refuse(what, ": ", std::generic_category().message(errno));
}

InputFile::InputFile(const char* op, std::string path) : NamedFile(op, std::move(path)) {
  // Asked before opening, which would block on a pipe.
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) refuse_system(kUnreadable);
  if (!S_ISREG(status.st_mode)) refuse("is not a regular file");
  remaining_ = static_cast<std::uint64_t>(status.st_size);

  stream_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!stream_) refuse_system(kUnreadable);
}

void InputFile::read(void* bytes, std::size_t count) {
  if (count > 0 && std::fread(bytes, 1, count, stream_.get()) != count) {
    if (std::ferror(stream_.get())) refuse_system(kUnreadable);
    refuse("was truncated while it was being read");
  }
  remaining_ -= count;
}

std::string InputFile::read_rest() {
  std::string bytes;
  try {
    bytes.resize(remaining_);
  } catch (const std::bad_alloc&) {
    refuse("has ", remaining_, " bytes, which do not fit in memory");
  }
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

OutputFile::OutputFile(const char* op, std::string path) : NamedFile(op, std::move(path)) {
  // A rename would replace a device or a pipe instead of writing to it.
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    refuse(kUnwritable, ": it is not a regular file");
  }

  // A name may be taken by a process that died, or by one with our number in another container.
  static std::atomic<unsigned> drafts = 0;
  do {
    draft_ = str(path_, '.', getpid(), '-', drafts++, ".part");
    stream_.reset(std::fopen(draft_.c_str(), "wbxe"));
  } while (!stream_ && errno == EEXIST);
  if (!stream_) refuse_system(kUnwritable);
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) std::remove(draft_.c_str());
}

void OutputFile::write(const void* bytes, std::size_t count) {
  if (count > 0 && std::fwrite(bytes, 1, count, stream_.get()) != count) refuse_system(kUnwritable);
}

void OutputFile::publish() {
  // Without fsync, a crash could leave the new name on a file whose content never reached the disk.
  if (std::fflush(stream_.get()) != 0 || fsync(fileno(stream_.get())) != 0 ||
      std::rename(draft_.c_str(), path_.c_str()) != 0) {
    refuse_system(kUnwritable);
  }
  draft_.clear();
}

}  // namespace espalier::detail
