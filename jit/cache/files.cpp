#include "cache/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/text.hpp"

namespace espalier::detail {

std::optional<std::string> read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

bool publish_file(const std::filesystem::path& path, std::string_view contents) {
  std::string draft = path.string() + ".XXXXXX";
  const int file = ::mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return false;
  while (!contents.empty()) {
    const ssize_t written = ::write(file, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) break;
    if (written > 0) contents.remove_prefix(written);
  }
  const bool whole = ::close(file) == 0 && contents.empty();
  if (whole && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  ::unlink(draft.c_str());
  return false;
}

TemporaryFolder::TemporaryFolder() {
  const std::string parent = environment("TMPDIR");
  std::string name = (parent.empty() ? "/tmp" : parent) + "/espalier-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    fail("compile", "cannot make the folder ", name, ": ", std::strerror(errno), "; set TMPDIR");
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!kept_) std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryFolder::write(std::string_view name,
                                             std::string_view contents) const {
  std::filesystem::path path = path_ / name;
  if (!publish_file(path, contents)) {
    fail("compile", "cannot write ", path.string(), ": ", std::strerror(errno));
  }
  return path;
}

}  // namespace espalier::detail
