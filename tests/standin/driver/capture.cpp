#include "driver/capture.hpp"

#include <utility>

#include "driver/queue.hpp"

namespace standin {
namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

[[noreturn]] void spoil(Capture& capture, CUresult result, const std::string& reason) {
  capture.invalidated = true;
  fail({"capture", result}, "%s", reason.c_str());
}

/// The capture for which work on this stream would have to wait, if it is the NULL stream.
Capture* blocking_capture(const Stream& stream) {
  if (&stream != stream.context->null_stream.get()) return nullptr;
  for (const auto& capture : driver().captures) {
    for (const auto& other : capture->streams) {
      if (other->context == stream.context && other->blocking) return capture.get();
    }
  }
  return nullptr;
}

void require_usable(const Stream& stream) {
  if (Capture* capture = blocking_capture(stream)) {
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
          "the NULL stream was used while a blocking stream captures");
  }
  if (const auto& capture = stream.captured.capture; capture && capture->invalidated) {
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier call invalidated it");
  }
}

void close_capture(Capture& capture) {
  capture.ended = true;
  for (const auto& stream : std::exchange(capture.streams, {})) stream->captured = {};
  std::erase_if(driver().captures, [](const auto& each) { return each->ended; });
}

CUstreamCaptureStatus status_of(const Stream& stream) {
  if (blocking_capture(stream)) throw Answer{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT};
  const auto& capture = stream.captured.capture;
  if (!capture) return CU_STREAM_CAPTURE_STATUS_NONE;
  return capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                              : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

}  // namespace

bool capture_work(Stream& stream, const std::function<void()>& work) {
  require_usable(stream);
  if (!stream.captured.capture) return false;
  if (work) {
    auto& nodes = driver().graphs.at(stream.captured.capture->graph)->nodes;
    stream.captured.nodes.insert(nodes.size());
    nodes.push_back(work);
  }
  return true;
}

bool capture_wait(const std::shared_ptr<Stream>& stream, const Event& event) {
  require_usable(*stream);
  std::shared_ptr<Capture>& own = stream->captured.capture;
  const std::shared_ptr<Capture>& theirs = event.captured.capture;
  if (!theirs) {
    if (own && event.mark.stream) {
      spoil(*own, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "the event was recorded outside it");
    }
    return own != nullptr;
  }
  require(!theirs->ended, "the event was recorded in a capture that has ended");
  if (stream == stream->context->null_stream) {
    spoil(*theirs, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the NULL stream cannot join one");
  }
  if (own && own != theirs) spoil(*own, CUDA_ERROR_STREAM_CAPTURE_MERGE, "two cannot merge");
  if (!std::exchange(own, theirs)) theirs->streams.push_back(stream);
  stream->captured.nodes.insert(event.captured.nodes.begin(), event.captured.nodes.end());
  return true;
}

void require_unsafe_allowed() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& capture : driver().captures) {
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                             : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                   thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (forbids) {
      spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "this call is unsafe while one is under way, and the thread's mode is not relaxed");
    }
  }
}

void require_uncaptured(const Stream& stream, const char* what) {
  if (const auto& capture = stream.captured.capture) {
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, format("%s cannot be captured", what));
  }
}

void require_uncaptured(const Event& event) {
  if (const auto& capture = event.captured.capture) {
    spoil(*capture, CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in one");
  }
}

void require_no_capture(const Context& context) {
  for (const auto& capture : driver().captures) {
    const Stream& origin = *capture->streams.front();
    if (origin.context == &context) require_uncaptured(origin, "a wait for the device");
  }
}

void abandon_captures(const Context& context) {
  for (const auto& capture : std::vector(driver().captures)) {
    if (capture->streams.front()->context == &context) close_capture(*capture);
  }
}

}  // namespace standin

using namespace standin;

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return enter(__func__, [&] {
    static uint64_t begun = 0;
    const auto stream = stream_of(handle);
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "unknown mode");
    if (stream == stream->context->null_stream) {
      fail({"capture", CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED}, "the NULL stream cannot capture");
    }
    if (stream->captured.capture) fail({"capture", CUDA_ERROR_ILLEGAL_STATE}, "one is under way");
    stream->captured.capture =
        std::make_shared<Capture>(Capture{++begun,
                                          mode,
                                          std::this_thread::get_id(),
                                          driver().graphs.add({stream->context}),
                                          {stream}});
    driver().captures.push_back(stream->captured.capture);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return enter(__func__, [&] {
    const auto stream = stream_of(handle);
    output(graph) = nullptr;
    const auto [capture, joined] = stream->captured;
    if (!capture) fail({"capture", CUDA_ERROR_ILLEGAL_STATE}, "none is under way");
    if (stream != capture->streams.front()) {
      spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "it began in another stream");
    }
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        capture->thread != std::this_thread::get_id()) {
      spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "it began on another thread");
    }
    close_capture(*capture);
    const bool whole = joined.size() == driver().graphs.at(capture->graph)->nodes.size();
    if (capture->invalidated || !whole) driver().graphs.remove(capture->graph);
    if (capture->invalidated) throw Answer{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED};
    if (!whole) spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream never joined again");
    *graph = capture->graph;
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return enter(__func__, [&] { output(status) = status_of(*stream_of(handle)); });
}

// CUDA 12's version, which later drivers keep.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus* status,
                                              cuuint64_t* id, CUgraph* graph,
                                              const CUgraphNode** nodes, size_t* node_count) {
  return enter(__func__, [&] {
    const auto stream = stream_of(handle);
    if (nodes || node_count) fail(check::not_supported, "a capture's dependencies");
    if ((output(status) = status_of(*stream)) != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
    if (id) *id = stream->captured.capture->id;
    if (graph) *graph = stream->captured.capture->graph;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return enter(__func__, [&] {
    require(output(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED, "unknown mode");
    std::swap(*mode, thread_mode);
  });
}
