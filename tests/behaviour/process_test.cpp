// What the host program may do to its process.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "support/child.hpp"
#include "support/testing.hpp"

namespace {

/// Long enough for several threads.
es::Tensor many(float value) {
  constexpr int kCount = 1 << 20;
  return es::Tensor(std::vector(kCount, value), {kCount}).to(es::default_device());
}

bool is_all(const es::Tensor& tensor, float value) {
  return std::ranges::count(tensor.to_vector<float>(), value) == tensor.numel();
}

/// Made before all of the library's own statics, and so destroyed after them.
struct Survivor {
  es::Tensor tensor;
  es::Lazy<es::Tensor> tree;

  ~Survivor() {
    if (!tensor.defined()) return;
    try {
      std::puts(is_all(tree, 4) ? "an old kernel ran" : "wrong");
      std::puts(is_all(tensor * tensor, 9) ? "a new kernel ran" : "wrong");
    } catch (const es::Error& error) {
      std::puts(error.what());
    }
  }
};

Survivor survivor [[gnu::init_priority(101)]];

}  // namespace

TEST_CASE("child: a fork after threads have run", "[.][child]") {
  const es::Tensor x = many(3);
  REQUIRE(is_all(x + 1, 4));
  const pid_t forked = ::fork();
  if (forked == 0) {
    ::alarm(600);  // A hang must not outlive the test.
    // A kernel that is loaded, and one that is not.
    ::_exit(is_all(x + 2, 5) && is_all(x * x, 9) ? 0 : 1);
  }
  CHECK(is_all(x * x, 9));
  int status = -1;
  REQUIRE(::waitpid(forked, &status, 0) == forked);
  CHECK(status == 0);
}

TEST_CASE("both sides of a fork go on, and compile", "[host]") {
  const Scratch scratch;
  CHECK(run_child("child: a fork after threads have run",
                  {{"OMP_NUM_THREADS", "3"}, {"ESPALIER_CACHE", scratch / "cache"}})
            .verdict());
}

TEST_CASE("child: SIGCHLD is ignored", "[.][child]") {
  std::signal(SIGCHLD, SIG_IGN);
  CHECK(is_all(many(3) + 1, 4));
}

TEST_CASE("a host that ignores its children can compile", "[host]") {
  const Scratch scratch;
  CHECK(run_child("child: SIGCHLD is ignored", {{"ESPALIER_CACHE", scratch / "cache"}}).verdict());
}

TEST_CASE("child: tensors are left in a static", "[.][child]") {
  survivor.tensor = many(3);
  survivor.tree = survivor.tensor + 1;
  CHECK(is_all(survivor.tree, 4));
}

TEST_CASE("tensors outlive main", "[values]") {
  const Scratch scratch;
  const Child child =
      run_child("child: tensors are left in a static", {{"ESPALIER_CACHE", scratch / "cache"}});
  CHECK(child.verdict());
  // NVIDIA's driver shuts down too, and then refuses all work.
  const std::string device = es::device_name(es::default_device());
  if (es::default_device().is_cpu()) {
    CHECK(mentions(child.output, {"an old kernel ran", "a new kernel ran"}));
  } else if (device.find("stand-in") != std::string::npos) {
    CHECK(mentions(child.output, {"an old kernel ran", "NVRTC has shut down"}));
  }
}
