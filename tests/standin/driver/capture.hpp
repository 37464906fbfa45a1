// The rules of stream capture. Breaking one fails the call and invalidates the capture.
#pragma once

#include "driver/driver.hpp"

namespace standin {

/// True if the stream is capturing, in which case `work` has become a node.
bool capture_work(Stream& stream, const std::function<void()>& work);
/// True if the wait belongs to a capture. It may draw the stream into the event's.
bool capture_wait(const std::shared_ptr<Stream>& stream, const Event& event);

/// For calls that a capture would not replay, such as an allocation. Modes say who may make them.
void require_unsafe_allowed();

// No mode allows what these refuse.
void require_uncaptured(const Stream& stream, const char* what);
void require_uncaptured(const Event& event);
void require_no_capture(const Context& context);

void abandon_captures(const Context& context);

}  // namespace standin
