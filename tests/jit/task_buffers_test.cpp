#include "runtime/task_buffers.hpp"

#include "support/testing.hpp"

TEST_CASE("a task's buffers are its pointers, and never a number that looks like one", "[host]") {
  struct Inner {
    int counts[3];
    const float* read;
  };
  struct Task {
    bool flag;
    std::uintptr_t number;
    Inner inner;
    float* written;
  };
  float memory[2]{};
  const Task task{true, es::detail::address(memory), {{1, 2, 3}, memory}, memory + 1};
  const es::detail::runtime::TaskBuffers buffers(task);
  REQUIRE(buffers.list().size() == 2);
  CHECK(buffers.list()[0].data == memory);
  CHECK_FALSE(buffers.list()[0].written);
  CHECK(buffers.list()[1].data == memory + 1);
  CHECK(buffers.list()[1].written);
}
