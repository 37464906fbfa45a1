// How a cold start compiles: several CPU kernels at once, and with progress on a terminal.
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>

#include "cache/files.hpp"
#include "support/child.hpp"
#include "support/testing.hpp"

namespace {

/// Eight kernels of one name in one statement, which differ in their widths.
void check_eight_kernels() {
  const auto sums = [](int width) {
    return es::Tensor(std::vector(width * width, 1.f), {width, width}).sum(1);
  };
  int width = 2;
  const auto check = [&](const es::Tensor& each) {
    CHECK(agrees(each, Array::vector(std::vector<double>(width, width))));
    ++width;
  };
  std::apply([&](const auto&... each) { (check(each), ...); },
             es::eval(sums(2), sums(3), sums(4), sums(5), sums(6), sums(7), sums(8), sums(9)));
}

/// A cold cache, and a compiler that runs a shell command first and counts its runs.
struct ColdStart {
  Scratch scratch;

  Child run(const std::string& child, const std::string& first, Environment changes = {}) const {
    const std::string compiler = scratch / "compiler";
    if (!std::filesystem::exists(compiler)) {
      std::ofstream(compiler) << "#!/bin/sh\necho >> " << scratch / "runs" << '\n'
                              << first << "\nexec c++ \"$@\"\n";
      std::filesystem::permissions(compiler, std::filesystem::perms::owner_all);
    }
    changes.insert({{"ESPALIER_CACHE", scratch / "cache"},
                    {"ESPALIER_CXX", compiler},
                    {"ESPALIER_DEVICE", "cpu"},
                    {"OMP_NUM_THREADS", "2"},
                    {"TERM", "xterm"}});
    return run_child(child, changes);
  }
  std::size_t runs() const {
    return espalier::detail::cache::read_file(scratch / "runs").value_or("").size();
  }
};

void compile_two_statements() {
  const es::Tensor x(std::vector{1.f, 2.f}, {2});
  CHECK(agrees(es::Tensor(x * x), Array::vector({1, 4})));
  CHECK(agrees(es::Tensor(x + x), Array::vector({2, 4})));
}

}  // namespace

TEST_CASE("child: eight kernels", "[.][child]") {
  check_eight_kernels();
  tell_parent("compiles", std::to_string(es::stats().compiles));
}

TEST_CASE("child: two statements", "[.][child]") { compile_two_statements(); }

TEST_CASE("child: two statements at a terminal", "[.][child]") {
  const int terminal = ::posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE(::unlockpt(terminal) == 0);
  const int own = ::dup(STDERR_FILENO), screen = ::open(::ptsname(terminal), O_WRONLY | O_NOCTTY);
  REQUIRE(::dup2(screen, STDERR_FILENO) >= 0);
  ::close(screen);
  compile_two_statements();
  ::dup2(own, STDERR_FILENO);
  // A terminal passes text on with a delay. Its last writer has closed it, so reading ends with an
  // error once all of the text has arrived.
  std::string shown;
  for (char next = 0; ::read(terminal, &next, 1) == 1;) shown += next;
  tell_parent("shown", "<" + shown + ">");
}

TEST_CASE_METHOD(ColdStart, "a statement's kernels share runs of the compiler", "[host]") {
  CHECK(run("child: eight kernels", "").told("compiles") == "8");
  CHECK(runs() == 2);
  CHECK(run("child: eight kernels", "").told("compiles") == "0");
  CHECK(run("child: eight kernels", "", {{"ESPALIER_CXX", "/no/such/c++"}}).told("compiles") ==
        "0");
}

TEST_CASE_METHOD(ColdStart, "kernels that fail together are compiled alone", "[host]") {
  const std::string refuse_groups =
      R"(for word; do case $word in *.cpp) grep -q generated1 "$word" && exit 1;; esac; done)";
  CHECK(run("child: eight kernels", refuse_groups).told("compiles") == "8");
  CHECK(runs() == 10);
}

TEST_CASE("a long compilation shows progress, only on a terminal", "[host]") {
  const auto start = [](const std::string& child, const Environment& changes) {
    return std::async(std::launch::async,
                      [=] { return ColdStart().run(child, "sleep 2.1", changes); });
  };
  auto shown = start("child: two statements at a terminal", {}),
       silenced = start("child: two statements at a terminal", {{"ESPALIER_PROGRESS", "0"}}),
       piped = start("child: two statements", {});
  CHECK(shown.get().told("shown") ==
        "<\r\033[KEspalier is compiling kernels for their first use: 1 done\r\033[K>");
  CHECK(silenced.get().told("shown") == "<>");
  const Child quiet = piped.get();
  CHECK(quiet.verdict());
  CHECK_THAT(quiet.output, !says("compiling kernels"));
}
