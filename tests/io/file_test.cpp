// What holds for every format: saves that fail, paths, and the limits on size.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "espalier/io/model_config.hpp"
#include "io/file.hpp"
#include "io/folder.hpp"
#include "support/testing.hpp"

using namespace std::string_literals;

namespace {

namespace fs = std::filesystem;

/// While it lives, writing beyond so many bytes of a file fails, as on a full disk.
class Quota {
 public:
  explicit Quota(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~Quota() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

es::Tensor points_of(int rows) { return {std::vector<float>(3 * rows, 1), {rows, 3}}; }

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

}  // namespace

TEST_CASE_METHOD(Folder, "a save that runs out of room leaves the old file alone", "[host]") {
  using Save = void (*)(const std::string&, const es::Tensor&);
  const Save saves[]{
      [](const std::string& to, const es::Tensor& t) { es::save_npy(to, t); },
      [](const std::string& to, const es::Tensor& t) { es::save_ply(to, es::PointCloud{t}); },
      [](const std::string& to, const es::Tensor& t) {
        es::save_safetensors(to, {{{"t", t}}});
      }};
  write("kept", "old");
  for (const Save save : saves) {
    // A small file fails only when it is flushed.
    for (const int rows : {2, 10'000}) {
      CHECK_REFUSED((Quota(50), save(path("kept"), points_of(rows))), "kept' cannot be written");
      CHECK(read("kept") == "old");
      CHECK(std::distance(fs::directory_iterator(path("")), {}) == 1);
    }
  }
}

TEST_CASE_METHOD(Folder, "a save that is not finished has no name to leave behind", "[host]") {
  const int unnamed = open(path("").c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (unnamed < 0) {
    SUCCEED();
    WARN("SKIPPED: this file system has no unnamed files");
    return;
  }
  close(unnamed);
  es::detail::OutputFile file("save", path("a"));
  file.write(std::string(100'000, 'a'));
  CHECK(fs::is_empty(path("")));
  file.publish();
  CHECK(read("a").size() == 100'000);
}

TEST_CASE_METHOD(Folder, "a save keeps permissions, and writes to no other file", "[host]") {
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(write("private", "old"), owner_only);
  es::save_npy(path("private"), points_of(1));
  CHECK(fs::status(path("private")).permissions() == owner_only);

  fs::create_symlink(write("blob", "old"), path("link"));
  es::save_npy(path("link"), points_of(1));
  CHECK_REFUSED(es::save_npy(path("blob") + "\0.npy"s, points_of(1)), "blob?.npy", "zero byte");
  CHECK(read("blob") == "old");

  const std::string longest(255, 'a');
  es::save_npy(path(longest), points_of(1));
  CHECK(read(longest) == read("link"));
}

TEST_CASE_METHOD(Folder, "files are read up to each limit, and refused beyond it", "[host]") {
  const auto nested = [](int depth) {
    return es::ModelConfig::parse(std::string(depth, '[') + std::string(depth, ']'));
  };
  CHECK(nested(64).list().size() == 1);
  CHECK_REFUSED(nested(65), "nested more than 64 deep");
  CHECK_REFUSED(es::ModelConfig::parse('[' + std::string(5'000'000, ',')), "5000000 values");
  fs::resize_file(write("a.json", "{}"), 100'000'001);
  CHECK_REFUSED(es::ModelConfig::read(path("a.json")), "the limit is 100000000");

  const auto text = [&](const std::string& bytes) {
    return es::load_points(write("a.xyz", bytes));
  };
  const std::string widest = repeated("1 ", 4096), longest(1 << 20, ' ');
  CHECK(text(widest + longest.substr(widest.size())).points.shape() == es::Shape{1, 4096});
  CHECK_REFUSED(text(widest + '1'), "4097 columns; the limit is 4096");
  CHECK_REFUSED(text("1 2 3\n1" + longest), "line 2 has 1048577 bytes; the limit is 1048576");
  CHECK_REFUSED(es::load_points(write("a.ply", "ply" + std::string(100'000, '\n') + "comment")),
                "more than 100000 lines");
}
