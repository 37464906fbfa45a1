// Streams and events.
#include "driver/queue.hpp"

#include <utility>

#include "driver/capture.hpp"

namespace standin {
namespace {

Mark end_of(const std::shared_ptr<Stream>& stream) {
  return {stream, stream->finished + stream->queue.size()};
}

/// The NULL stream and the blocking streams each wait for what the other was given before.
std::vector<Mark> implicit_order(const std::shared_ptr<Stream>& stream) {
  const Context& context = *stream->context;
  std::vector<Mark> marks;
  for (const auto& other : context.busy) {
    const bool one_is_null = (stream == context.null_stream) != (other == context.null_stream);
    if (one_is_null && stream->blocking && other->blocking) marks.push_back(end_of(other));
  }
  return marks;
}

void run_next(Stream& stream) {
  const Stream::Work work = std::move(stream.queue.front());
  for (const Mark& mark : work.after) finish(mark);
  stream.queue.pop_front();
  ++stream.finished;
  if (stream.context->sticky != CUDA_SUCCESS || !work.run) return;
  try {
    work.run();
  } catch (const Fault& fault) {
    stream.context->sticky = report("on the device", fault);
  }
}

/// An event for the host to wait for or ask about.
Event& observed(CUevent handle) {
  Event& event = *driver().events.at(handle);
  require_uncaptured(event);
  require_unsafe_allowed();
  return event;
}

}  // namespace

std::shared_ptr<Stream> stream_of(CUstream handle) {
  Context& context = current_context();
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return context.null_stream;
  if (handle == CU_STREAM_PER_THREAD) {
    auto& own = context.thread_streams[std::this_thread::get_id()];
    return own ? own : own = std::make_shared<Stream>(Stream{&context, true});
  }
  const auto& stream = driver().streams.at(handle);
  if (stream->context != &context) fail(check::invalid_handle, "the stream is another context's");
  return stream;
}

Mark submit(const std::shared_ptr<Stream>& stream, std::function<void()> work, Mark after) {
  if (capture_work(*stream, work)) return {};
  auto& busy = stream->context->busy;
  std::erase_if(busy, [&](const auto& other) { return other == stream || other->queue.empty(); });
  std::vector<Mark> marks = implicit_order(stream);
  if (!is_reached(after)) marks.push_back(std::move(after));
  if (work || !marks.empty()) stream->queue.push_back({std::move(marks), std::move(work)});
  busy.push_back(stream);
  return end_of(stream);
}

bool is_reached(const Mark& mark) { return !mark.stream || mark.stream->finished >= mark.count; }

bool finish(const Mark& mark) {
  const bool had_work = !is_reached(mark);
  while (!is_reached(mark)) run_next(*mark.stream);
  return had_work;
}

// The stream used last goes first: the order most likely to expose a missing dependency.
bool finish(Context& context) {
  bool had_work = false;
  for (; !context.busy.empty(); context.busy.pop_back()) {
    had_work |= finish(end_of(context.busy.back()));
  }
  return had_work;
}

}  // namespace standin

using namespace standin;

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return enter(__func__, [&] {
    Context& context = current_context();
    require(flags <= CU_STREAM_NON_BLOCKING, "unknown flags");
    output(handle) = driver().streams.add({&context, flags == CU_STREAM_DEFAULT});
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return enter(__func__, [&] { driver().streams.remove(handle); });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return enter(__func__, [&] {
    const auto stream = stream_of(handle);
    require_uncaptured(*stream, "a wait");
    require_unsafe_allowed();
    const bool is_null = stream == stream->context->null_stream;
    driver().totals.host_waits += finish(is_null ? submit(stream, nullptr) : end_of(stream));
    require_healthy(*stream->context);
  });
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  return enter(__func__, [&] {
    require(flags == CU_EVENT_WAIT_DEFAULT, "the flags must be 0");
    const auto stream = stream_of(stream_handle);
    const Event& event = *driver().events.at(handle);
    if (!capture_wait(stream, event)) submit(stream, nullptr, event.mark);
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return enter(__func__, [&] {
    Context& context = current_context();
    require((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0, "unknown flags");
    output(handle) = driver().events.add({&context, (flags & CU_EVENT_DISABLE_TIMING) == 0});
  });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return enter(__func__, [&] {
    const auto stream = stream_of(stream_handle);
    Event& event = *driver().events.at(handle);
    if (event.context != stream->context) {
      fail(check::invalid_handle, "the event and the stream belong to different contexts");
    }
    Event recorded{event.context, event.timed};
    std::function<void()> note_time;
    if (event.timed && !stream->captured.capture) {
      recorded.reached = std::make_shared<std::chrono::steady_clock::time_point>();
      note_time = [time = recorded.reached] { *time = std::chrono::steady_clock::now(); };
    }
    recorded.mark = submit(stream, note_time);
    recorded.captured = stream->captured;
    event = std::move(recorded);
  });
}

// The first query of unfinished work says so. The second runs it, or a polling loop would not end.
CUresult cuEventQuery(CUevent handle) {
  return enter(__func__, [&] {
    Event& event = observed(handle);
    if (std::exchange(event.queried, true)) finish(event.mark);
    require_healthy(*event.context);
    if (!is_reached(event.mark)) throw Answer{CUDA_ERROR_NOT_READY};
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return enter(__func__, [&] {
    const Event& event = observed(handle);
    driver().totals.host_waits += finish(event.mark);
    require_healthy(*event.context);
  });
}

// The time that the host took to interpret the work, which says nothing of a GPU.
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return enter(__func__, [&] {
    const Event &first = observed(start), &last = observed(end);
    if (!first.reached || !last.reached || first.context != last.context) {
      fail(check::invalid_handle, "the events must be timed, recorded, and of one context");
    }
    if (!is_reached(first.mark) || !is_reached(last.mark)) throw Answer{CUDA_ERROR_NOT_READY};
    output(milliseconds) =
        std::chrono::duration<float, std::milli>(*last.reached - *first.reached).count();
  });
}

// From CUDA 12.8 cuda.h means a later version by this name, and drivers have both.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}
#endif

CUresult cuEventDestroy(CUevent handle) {
  return enter(__func__, [&] { driver().events.remove(handle); });
}
