#include "cache/files.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "core/text.hpp"

namespace espalier::detail::cache {

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

std::optional<std::string> Descriptor::read_rest() const {
  std::string contents;
  std::array<char, 16384> block;
  while (const ssize_t count = ::read(number_, block.data(), block.size())) {
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) contents.append(block.data(), count);
  }
  return contents;
}

bool Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(number_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

std::optional<std::string> read_file(const std::filesystem::path& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)).read_rest();
}

bool publish_file(const std::filesystem::path& path, std::string_view contents) {
  std::string draft = path.string() + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (file < 0) return false;
  // Files are world-readable and the folder controls access, so sharing a cache only takes changing
  // the folder's permissions.
  ::fchmod(file, 0644);
  if (file.write(contents) && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  const int cause = errno;
  ::unlink(draft.c_str());
  errno = cause;
  return false;
}

TemporaryFolder::TemporaryFolder() {
  // The path must be absolute, so that no compiler mistakes it for an option, and must have no '$',
  // which `dlopen` expands.
  std::error_code unset;
  const std::string parent = std::filesystem::absolute(environment("TMPDIR"), unset);
  const bool usable = !parent.empty() && parent.find('$') == std::string::npos;
  path_ = (usable ? parent : "/tmp") + "/espalier-XXXXXX";
  if (::mkdtemp(path_.data()) == nullptr) {
    fail("compile", "cannot make the folder ", path_, ": ", std::strerror(errno), "; set TMPDIR");
  }
}

// This uses `nftw` because `std::filesystem::remove_all` throws when memory runs out.
TemporaryFolder::~TemporaryFolder() {
  const auto remove = [](const char* file, const struct stat*, int, FTW*) {
    return std::remove(file);
  };
  if (!kept_) ::nftw(path_.c_str(), remove, 4, FTW_DEPTH | FTW_PHYS);
}

std::filesystem::path TemporaryFolder::operator/(std::string_view name) const {
  return str(path_, '/', name);
}

std::filesystem::path TemporaryFolder::write(std::string_view name,
                                             std::string_view contents) const {
  std::filesystem::path path = *this / name;
  if (!publish_file(path, contents)) {
    fail("compile", "cannot write ", path.string(), ": ", std::strerror(errno), "; set TMPDIR");
  }
  return path;
}

}  // namespace espalier::detail::cache
