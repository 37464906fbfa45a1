// Work is queued and left. It runs when something waits for it, and then only as much as the wait
// needs, so a program that leaves out a wait reads stale data every time.
#pragma once

#include "driver/driver.hpp"

namespace standin {

/// The stream with this handle, which must belong to the current context.
std::shared_ptr<Stream> stream_of(CUstream handle);

/// Queues work, to follow the stream's earlier work and `after`. Returns the mark of its end.
/// A capturing stream adds it to its graph instead.
Mark submit(const std::shared_ptr<Stream>& stream, std::function<void()> work, Mark after = {});

bool is_reached(const Mark& mark);

/// These run queued work, and say whether there was any. A fault becomes the context's sticky
/// error, and its remaining work is dropped.
bool finish(const Mark& mark);
bool finish(Context& context);

}  // namespace standin
