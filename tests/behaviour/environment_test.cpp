// Compilers that fail, and settings that are wrong. Each needs a process of its own.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/child.hpp"
#include "support/testing.hpp"

namespace {

es::Tensor on_cpu(float value) { return {std::vector{value}, {1}}; }

/// Fails the first time that it is asked for an output file, and is the real compiler otherwise.
constexpr const char* kFaultyCompiler = R"(#!/bin/sh
case " $* " in *" -o "*)
  if mkdir "$0.failed" 2>/dev/null; then echo "the compiler is on strike" >&2; exit 1; fi
esac
exec )" ESPALIER_TEST_CXX R"( "$@"
)";

}  // namespace

TEST_CASE("child: a compilation fails once", "[.][child]") {
  const auto statement = on_cpu(2) + 1;
  try {
    es::eval(statement);
    FAIL("the statement ran");
  } catch (const es::CompileError& error) {
    CHECK_THAT(error.log(), says("the compiler is on strike"));
    CHECK(mentions(error.what(), {error.log(), error.source_path()}));
    CHECK(std::filesystem::file_size(error.source_path()) > 0);
  }
  CHECK(agrees(statement, Array::vector({3})));
}

TEST_CASE("a failed compilation is catchable, has the log, and is tried again", "[host]") {
  const Scratch scratch;
  const std::string compiler = scratch / "faulty-c++";
  std::ofstream(compiler) << kFaultyCompiler;
  std::filesystem::permissions(compiler, std::filesystem::perms::owner_all);
  CHECK(run_child("child: a compilation fails once",
                  {{"ESPALIER_CXX", compiler}, {"ESPALIER_CACHE", scratch / "cache"}})
            .verdict());
}

TEST_CASE("child: there is no compiler", "[.][child]") {
  CHECK_REFUSED(es::eval(on_cpu(2) + 1), "compiler", "ESPALIER_CXX", "no-such-c++");
}

TEST_CASE("a missing compiler is named", "[host]") {
  const Scratch scratch;
  CHECK(run_child("child: there is no compiler", {{"ESPALIER_CXX", scratch / "no-such-c++"},
                                                  {"ESPALIER_CACHE", scratch / "cache"}})
            .verdict());
}

TEST_CASE("a misspelt device is not taken for the CPU", "[host]") {
  const Child child = run_child("devices have names", {{"ESPALIER_DEVICE", "gpu"}});
  CHECK_FALSE(child.passed);
  CHECK(mentions(child.output, {"have no device", "gpu", "cuda"}));
}
