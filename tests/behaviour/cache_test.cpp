// The kernel cache when things go wrong, and when it is shipped. All share one small kernel.
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>

#include "cache/disk_cache.hpp"
#include "cache/files.hpp"
#include "core/command.hpp"
#include "espalier/nn/parameter.hpp"
#include "support/child.hpp"
#include "support/testing.hpp"

namespace {

namespace fs = std::filesystem;
using espalier::detail::cache::DiskEntry;

void check_the_kernel() {
  const es::Tensor x = es::Tensor(std::vector{1.f, 2.f}, {2}).to(es::default_device());
  const es::Tensor y = x * x + 1;
  CHECK(agrees(y, Array::vector({2, 5})));
}

struct Cache {
  Scratch scratch;
  std::string folder = scratch / "cache";

  Environment with(Environment changes) const {
    changes.emplace("ESPALIER_CACHE", folder);
    return changes;
  }
  /// How many kernels a new process compiles to get the right answer.
  int compiles(const Environment& changes = {}) const {
    return std::stoi(run_child("child: the cache's kernel", with(changes)).told("compiles"));
  }
  std::string refusal(const Environment& changes) const {
    return run_child("child: the cache's kernel is refused", with(changes)).told("refusal");
  }

  std::vector<fs::path> files(const std::string& suffix = "") const {
    std::vector<fs::path> found;
    for (const fs::path& file : fs::directory_iterator(folder)) {
      if (file.string().ends_with(suffix)) found.push_back(file);
    }
    return found;
  }
  /// As docs/deploying.md does, to another place.
  void ship() {
    fs::rename(folder, scratch / "shipped");
    folder = scratch / "shipped";
    fs::permissions(folder, fs::perms(0555));
  }
  /// A compiler that is this shell script.
  std::string script(const std::string& name, const std::string& text) const {
    std::ofstream(scratch / name) << "#!/bin/sh\n" << text << '\n';
    fs::permissions(scratch / name, fs::perms::owner_all);
    return scratch / name;
  }

  Cache() = default;
  Cache(const Cache&) = delete;
  ~Cache() { ::chmod(folder.c_str(), 0700); }
};

const std::pair<std::string, std::string> kNoCompiler{"ESPALIER_CXX", "/no/such/c++"},
    kNoNvrtc{"ESPALIER_NVRTC", "/no/such/libnvrtc.so"};

}  // namespace

TEST_CASE("child: the cache's kernel", "[.][child]") {
  check_the_kernel();
  tell_parent("compiles", std::to_string(es::stats().compiles));
}

TEST_CASE("child: the cache's kernel is refused", "[.][child]") {
  try {
    check_the_kernel();
    FAIL("it ran");
  } catch (const es::Error& error) {
    CHECK(es::stats().launches == 0);
    tell_parent("refusal", error.what());
  }
}

TEST_CASE_METHOD(Cache, "eight processes fill one cold cache", "[host]") {
  std::array<std::future<int>, 8> racers;
  for (auto& racer : racers) racer = std::async(std::launch::async, [&] { return compiles(); });
  for (auto& racer : racers) CHECK(racer.get() <= 1);
  CHECK(files(".so").size() == 1);
  CHECK(files().size() == 3);  // With the source and the tally, and no draft.
  CHECK(compiles() == 0);
}

TEST_CASE_METHOD(Cache, "the system's compiler works when the path lacks it", "[host]") {
  CHECK(compiles({{"PATH", "/no/such/folder"}}) == 1);
}

TEST_CASE("child: the cache's writer is killed", "[.][child]") {
  const DiskEntry entry{"a long entry"};
  REQUIRE(entry.write(".so", "the old contents"));
  const pid_t writer = ::fork();
  if (writer == 0) {
    const rlimit half{50'000, 50'000}, no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    ::setrlimit(RLIMIT_FSIZE, &half);
    std::signal(SIGXFSZ, SIG_DFL);
    ::_exit(entry.write(".so", std::string(100'000, 'x')) ? 0 : 1);
  }
  int status = 0;
  REQUIRE(::waitpid(writer, &status, 0) == writer);
  CHECK(WIFSIGNALED(status));
  CHECK(entry.read(".so") == "the old contents");
}

TEST_CASE_METHOD(Cache, "a writer or a compiler that is killed leaves no entry", "[host]") {
  CHECK(run_child("child: the cache's writer is killed", with({})).verdict());

  const std::string dying = script("dying-c++", R"(for output; do :; done
printf '\177ELF' >"$output"; kill -KILL $$)");
  CHECK_THAT(refusal({{"ESPALIER_CXX", dying}}), says("dying-c++ failed"));
  CHECK(files(".so").size() == 1);
}

TEST_CASE_METHOD(Cache, "a cache that others can write to is never read", "[host]") {
  REQUIRE(compiles() == 1);
  const fs::path binary = files(".so").at(0);
  const auto is_read = [&] {
    return run_child("child: the cache's kernel", with({kNoCompiler})).passed;
  };
  for (const fs::path& part : {fs::path(folder), binary}) {
    INFO(part);
    fs::permissions(part, fs::perms::others_write, fs::perm_options::add);
    CHECK_FALSE(is_read());
    fs::permissions(part, fs::perms::others_write, fs::perm_options::remove);
    // Only root can give a file away.
    if (::chown(part.c_str(), 12345, -1) == 0) {
      CHECK_THAT(refusal({kNoCompiler}), says(part == binary ? "readable" : "another user owns"));
      REQUIRE(::chown(part.c_str(), ::geteuid(), -1) == 0);
    }
    CHECK(is_read());
  }

  fs::remove(binary);
  fs::permissions(folder, fs::perms::all);
  CHECK_THAT(refusal({kNoCompiler}), says("other users can write to it"));
  CHECK(compiles() == 1);
  CHECK(files(".so").empty());
}

TEST_CASE_METHOD(Cache, "code that another user could have planted is never run", "[host]") {
  REQUIRE(compiles() == 1);
  const fs::path binary = files(".so").at(0);
  // Under the right name and with the right checksum, neither of which is a secret.
  const std::string mark = scratch / "mark", planted = scratch / "planted.so";
  std::ofstream(scratch / "planted.cpp")
      << R"(extern "C" int mkdir(const char*, int); int made = mkdir(")" << mark << R"(", 0700);)";
  REQUIRE(espalier::detail::Command::find(ESPALIER_TEST_CXX)
              ->run({"-shared", "-fPIC", "-nostdlib", scratch / "planted.cpp", "-o", planted},
                    scratch / "log"));
  const std::string code = espalier::detail::cache::read_file(planted).value_or("");
  const auto plant = [&] {
    std::ofstream(binary) << code << espalier::detail::cache::digest(code);
  };

  for (const fs::path& part : {fs::path(folder), binary}) {
    INFO(part);
    plant();
    fs::permissions(part, fs::perms::others_write, fs::perm_options::add);
    CHECK(compiles() == 1);
    CHECK_FALSE(fs::exists(mark));
    fs::permissions(part, fs::perms::others_write, fs::perm_options::remove);
  }

  // It would have run, were it the user's own.
  plant();
  run_child("child: the cache's kernel", with({}));
  CHECK(fs::exists(mark));
}

TEST_CASE("child: where the cache's kernel is loaded from", "[.][child]") {
  check_the_kernel();
  const std::string maps = espalier::detail::cache::read_file("/proc/self/maps").value_or("");
  tell_parent("in place", maps.find("/cache/es-") != std::string::npos ? "yes" : "no");
}

TEST_CASE_METHOD(Cache, "a cache that others could swap is loaded from a checked copy", "[host]") {
  const auto in_place = [&] {
    return run_child("child: where the cache's kernel is loaded from", with({})).told("in place");
  };
  CHECK(in_place() == "yes");
  fs::permissions(scratch / "", fs::perms::all);
  CHECK(in_place() == "no");
  CHECK(compiles() == 0);
}

TEST_CASE("child: the cache's disk is noexec and then full", "[.][child]") {
  const std::string folder = espalier::detail::cache::CacheFolder().path();
  // In a namespace of this process's own, so that the disk goes with it.
  const bool mounted =
      ::unshare(CLONE_NEWNS) == 0 &&
      ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
      ::mount("tmpfs", folder.c_str(), "tmpfs", MS_NOEXEC, "size=1m,mode=700") == 0;
  tell_parent("mounted", mounted ? "yes" : "no");
  check_the_kernel();
  if (!mounted) return;
  CHECK(espalier::detail::cache::cached_builds(".so").size() == 1);

  std::ofstream(folder + "/filler") << std::string(2 << 20, 'x');
  CHECK(agrees(es::Tensor(std::vector{1.f}, {1}) + 1, Array::vector({2})));
  CHECK(espalier::detail::cache::CacheFolder().names().size() == 2);
}

TEST_CASE_METHOD(Cache, "kernels run though the cache is full, read-only or a file", "[host]") {
  if (run_child("child: the cache's disk is noexec and then full", with({})).told("mounted") ==
      "no") {
    WARN("a full disk is tested only with the right to mount one");
  }
  fs::remove_all(folder);
  fs::create_directory(folder);
  ship();
  CHECK(compiles() == 1);
  CHECK(files().empty());
  CHECK(compiles({{"ESPALIER_CACHE", script("a file", "")}}) == 1);
}

TEST_CASE("child: the cache is overfilled", "[.][child]") {
  const auto entry = [](int number) { return DiskEntry{std::to_string(number)}; };
  const fs::path folder = entry(0).folder().path(), users = folder / "es-notes.txt";
  const std::string draft = entry(-1).path(".so.Ab12Cd");
  std::ofstream(users) << "not ours";
  std::ofstream(draft) << "left by a writer that died";
  for (int number = 0; number < 100; ++number) {
    REQUIRE(entry(number).write(".so", std::string(10'000 + 997 * number, 'x')));
    std::uintmax_t total = 0;
    for (const auto& file : fs::directory_iterator(folder)) {
      total += file.file_size();
      // Clocks tick more slowly than this loop.
      fs::last_write_time(file, file.last_write_time() - std::chrono::seconds(1));
    }
    REQUIRE(total <= 1 << 20);
    REQUIRE(entry(0).read(".so"));
  }
  CHECK(entry(99).read(".so"));
  CHECK(entry(94).read(".so"));
  CHECK_FALSE(entry(1).read(".so"));
  CHECK_FALSE(fs::exists(draft));
  CHECK(fs::exists(users));
}

TEST_CASE_METHOD(Cache, "the cache keeps to its limit, and keeps what is in use", "[host]") {
  CHECK(run_child("child: the cache is overfilled", with({{"ESPALIER_CACHE_MB", "1"}})).verdict());
  CHECK(mentions(refusal({{"ESPALIER_CACHE_MB", "1GB"}}), {"ESPALIER_CACHE_MB", "'1GB'"}));
}

TEST_CASE_METHOD(Cache, "a shipped cache needs no compiler", "[host]") {
  // The least of instruction sets, which a better CPU then adopts.
  REQUIRE(compiles({{"ESPALIER_CPU", "generic"}}) == 1);
  CHECK(compiles({kNoCompiler, {"ESPALIER_CPU", ""}}) == 0);
  ship();
  CHECK(compiles({kNoCompiler, {"ESPALIER_CPU", ""}, {"TMPDIR", "/no/such/folder"}}) == 0);
  CHECK(compiles({{"ESPALIER_CXX", script("other-c++", "exit 1")}, {"ESPALIER_CPU", "generic"}}) ==
        0);

  fs::resize_file(files(".so").at(0), 1000);
  CHECK(mentions(refusal({kNoCompiler, {"ESPALIER_CPU", ""}}),
                 {"compiler", "/no/such/c++", "for generic is needed", folder}));
}

TEST_CASE_METHOD(Cache, "a shipped cache needs no NVRTC", "[.][standin]") {
  const auto reason = [&](const Environment& changes) {
    return run_child("child: the cache's kernel", with(changes)).output;
  };
  CHECK_THAT(reason({kNoNvrtc}), says("/no/such/libnvrtc.so"));
  REQUIRE(compiles({{"ESPALIER_STANDIN_ARCH", "80"}}) == 1);
  ship();
  CHECK(compiles({kNoNvrtc, {"ESPALIER_STANDIN_ARCH", "80"}}) == 0);
  CHECK(compiles({kNoNvrtc, {"ESPALIER_STANDIN_ARCH", "90"}}) == 0);
  CHECK(compiles({{"ESPALIER_STANDIN_ARCH", "90"}}) == 0);
  CHECK(mentions(refusal({kNoNvrtc, {"ESPALIER_STANDIN_ARCH", "75"}}),
                 {"ESPALIER_NVRTC", "for sm_75 is needed", folder}));
  CHECK_THAT(reason({kNoNvrtc, {"ESPALIER_STANDIN_VERSION", "11080"}}), says("cannot be loaded"));
}

TEST_CASE("child: names that look like code", "[.][child]") {
  for (const char* odd : {"a\"", "a'", "a\n", "a\\", "$(a)", "`a`", "a*", "a/", "a b", "a;"}) {
    CHECK_REFUSED(es::CustomOp<1>(odd, "x"), "letters, digits and underscores");
    CHECK_REFUSED(es::CustomKernel(odd, "// Text."), "identifier");
  }

  const std::string name = "\"\n#error intruder\n$(touch $MARK) \\", key = "*/ " + name;

  const Scratch scratch;
  es::save_safetensors(scratch / name,
                       {{{key, es::Tensor(std::vector{1.f, 2.f}, {2, 1})}}, {{key, key}}});
  const es::nn::Parameter parameter(es::map_safetensors(scratch / name).at(key));
  const es::Profile profile;
  const es::SparseTensor x(parameter.value(),
                           es::Tensor(std::vector{0, 0, 0, 0, 0, 1, 0, 0}, {2, 4}));
  x.register_spatial_cache(key, x.feats());
  const es::SparseTensor y = x * x + 1;
  CHECK(y.feats().to_vector<float>() == std::vector{2.f, 5.f});
  profile.export_chrome_trace(scratch / name);
  CHECK_THAT(espalier::detail::cache::read_file(scratch / name).value_or("intruder"),
             !says("intruder"));
}

TEST_CASE_METHOD(Cache, "names and paths become neither source nor shell text", "[host]") {
  const std::string odd = "-intruder's \"$(touch $MARK)\" `touch $MARK`; touch $MARK;\n$LIB *";
  fs::create_directory(scratch / (odd + " tmp"));
  folder = scratch / odd;
  const Environment changes =
      with({{"MARK", scratch / "mark"},
            {"TMPDIR", scratch / (odd + " tmp")},
            {"ESPALIER_CXX", script(odd + " c++", "exec " ESPALIER_TEST_CXX " \"$@\"")}});
  CHECK(run_child("child: names that look like code", changes).verdict());
  CHECK_FALSE(fs::exists(scratch / "mark"));
  REQUIRE_FALSE(files(".cpp").empty());
  for (const fs::path& file : files()) {
    CHECK_THAT(espalier::detail::cache::read_file(file).value_or("intruder"), !says("intruder"));
  }
}
