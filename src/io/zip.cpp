#include "io/zip.hpp"

#include <algorithm>
#include <ctime>

#include "core/memo.hpp"
#include "io/codecs.hpp"
#include "io/lines.hpp"

namespace espalier::detail {

/// libzip's `zip_stat_t`.
struct ZipArchive::Stat {
  std::uint64_t valid;
  const char* name;
  std::uint64_t index, size, compressed_size;
  std::time_t modified;
  std::uint32_t crc;
  std::uint16_t compression, encryption;
  std::uint32_t flags;
};

struct ZipArchive::Api {
  static constexpr int kReadOnly = 16;

  Library library;
  void* (*open)(const char* path, int flags, int* error) = library["zip_open"];
  void (*discard)(void* archive) = library["zip_discard"];
  std::int64_t (*count)(void* archive, std::uint32_t flags) = library["zip_get_num_entries"];
  int (*stat)(void* archive, std::uint64_t index, std::uint32_t flags,
              Stat* stat) = library["zip_stat_index"];
  const char* (*error)(void* archive) = library["zip_strerror"];
  void* (*open_member)(void* archive, std::uint64_t index,
                       std::uint32_t flags) = library["zip_fopen_index"];
  std::int64_t (*read_member)(void* member, void* bytes, std::uint64_t most) = library["zip_fread"];
  int (*close_member)(void* member) = library["zip_fclose"];
  const char* (*member_error)(void* member) = library["zip_file_strerror"];
};

const ZipArchive::Api& ZipArchive::load_api(const InputFile& file) {
  return never_destroyed([&] {
    return new Api{load_codec(file, {"libzip.so.5", "libzip.so.4"},
                              "install libzip (libzip-dev on Debian, libzip on conda-forge)")};
  });
}

ZipArchive::ZipArchive(const InputFile& file)
    : file_(file),
      api_(load_api(file)),
      archive_(api_.open(file.path().c_str(), Api::kReadOnly, nullptr), api_.discard) {
  if (!archive_) file.refuse("is truncated, damaged or no zip archive; copy or save it again");
  const std::int64_t count = api_.count(archive_.get(), 0);
  for (std::int64_t index = 0; index < count; ++index) {
    Stat stat{};
    if (api_.stat(archive_.get(), index, 0, &stat) != 0) {
      file.refuse("is a damaged zip archive: ", api_.error(archive_.get()));
    }
    // PyTorch writes 0 if it is told to compute no checksums.
    members_[stat.name] = {stat.index, stat.size, stat.crc != 0};
  }
}

std::string ZipArchive::read(const std::string& name, std::uint64_t most) const {
  const auto found = members_.find(name);
  if (found == members_.end()) file_.refuse("is damaged: it lacks the member ", excerpt(name));
  const Member& member = found->second;
  const auto refuse = [&](const char* reason) {
    file_.refuse("has a member ", excerpt(name), " that cannot be read: ", reason);
  };
  const std::unique_ptr<void, int (*)(void*)> stream(
      api_.open_member(archive_.get(), member.index, 0), api_.close_member);
  if (!stream) refuse(api_.error(archive_.get()));

  const auto read_up_to = [&](char* to, std::uint64_t count) {
    const std::int64_t got = api_.read_member(stream.get(), to, count);
    if (got < 0) refuse(api_.member_error(stream.get()));
    return got;
  };
  // The declared size may be false, so beyond the archive's own size, grow only as data arrives.
  const std::uint64_t wanted = std::min(member.size, most);
  std::string bytes;
  for (std::uint64_t done = 0; done < wanted;) {
    if (done == bytes.size())
      file_.make_room(bytes, std::min(wanted, std::max(2 * done, file_.size())));
    const std::int64_t got = read_up_to(&bytes[done], bytes.size() - done);
    if (got == 0) refuse("it is shorter than declared");
    done += got;
  }
  // libzip verifies the checksum only when a read reaches the end, so try to read one more byte.
  char extra = 0;
  if (wanted == member.size && member.has_checksum && read_up_to(&extra, 1) != 0) {
    refuse("it is longer than declared");
  }
  return bytes;
}

}  // namespace espalier::detail
