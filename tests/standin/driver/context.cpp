// Primary contexts, and each thread's stack of them.
#include "driver/capture.hpp"
#include "driver/queue.hpp"

namespace standin {
namespace {

/// Has no destructor, so it is still there for calls made while its thread is ending.
struct ContextStack {
  std::array<Context*, 256> entries;
  size_t depth;

  Context* top() const { return depth == 0 ? nullptr : entries[depth - 1]; }
  void push(Context& context) {
    require(depth < entries.size(), "too many contexts were pushed and never popped");
    entries[depth++] = &context;
  }
};

thread_local ContextStack stack;

CUcontext handle_of(Context* context) { return reinterpret_cast<CUcontext>(context); }

void reset(Context& context) {
  Driver& state = driver();
  finish(context);
  abandon_captures(context);
  state.graphs.remove_all(context);
  state.executables.remove_all(context);
  state.streams.remove_all(context);
  state.events.remove_all(context);
  state.modules.remove_all(context);
  state.functions.remove_all(context);
  state.memory.release_device(context.device);
  context = {context.device};
}

}  // namespace

Context& context_of(CUcontext handle) {
  for (Context& context : driver().contexts) {
    if (handle_of(&context) == handle) return context;
  }
  fail(check::no_context, "not a context");
}

void require_healthy(const Context& context) {
  if (context.references == 0) fail(check::destroyed_context, "the context has been released");
  if (context.sticky != CUDA_SUCCESS) throw Answer{context.sticky};
}

Context& current_context() {
  if (!stack.top()) fail(check::no_context, "this thread has no current context");
  require_healthy(*stack.top());
  return *stack.top();
}

}  // namespace standin

using namespace standin;

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return enter(__func__, [&] {
    Context& context = primary_context(device);
    output(handle) = handle_of(&context);
    if (context.references++ == 0) {
      context.null_stream = std::make_shared<Stream>(Stream{&context, true});
    }
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return enter(__func__, [&] {
    Context& context = primary_context(device);
    if (context.references == 0) fail(check::no_context, "the context is not retained");
    if (--context.references == 0) reset(context);
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return enter(__func__, [&] { stack.push(context_of(handle)); });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return enter(__func__, [&] {
    if (!stack.top()) fail(check::no_context, "this thread has no context to pop");
    if (handle) *handle = handle_of(stack.top());
    --stack.depth;
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return enter(__func__, [&] { output(handle) = handle_of(stack.top()); });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return enter(__func__, [&] {
    Context* context = handle ? &context_of(handle) : nullptr;
    if (stack.top()) --stack.depth;
    if (context) stack.push(*context);
  });
}

CUresult cuCtxSynchronize() {
  return enter(__func__, [&] {
    Context& context = current_context();
    require_no_capture(context);
    driver().totals.host_waits += finish(context);
    require_healthy(context);
  });
}
