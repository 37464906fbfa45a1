#include "runtime/timed.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

#include "espalier/core/profile.hpp"
#include "runtime/devices.hpp"

namespace espalier {
namespace detail {

using ProfileClock = std::chrono::steady_clock;

struct Timed::Span {
  KernelEvent event;
  std::thread::id thread;
  ProfileClock::time_point start, end;
};

struct Recording {
  ProfileClock::time_point start = ProfileClock::now();
  std::vector<std::shared_ptr<const Timed::Span>> spans;
};

namespace {

/// The profiles that are running. The mutex guards their contents too.
struct Recorder {
  std::mutex mutex;
  std::vector<Recording*> running;
};

Recorder& recorder() {
  static auto* const instance = new Recorder;
  return *instance;
}

double seconds_between(ProfileClock::time_point from, ProfileClock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

}  // namespace

Timed::Span* Timed::open(Device device, std::string_view name, std::size_t bytes) {
  backend(device).synchronize();
  return new Span{{.name = std::string(name), .device = device, .bytes = bytes},
                  std::this_thread::get_id(),
                  ProfileClock::now(),
                  {}};
}

void Timed::close(Span* span) noexcept {
  try {
    const std::shared_ptr<Span> closed(span);
    backend(span->event.device).synchronize();
    span->end = ProfileClock::now();
    const std::lock_guard lock(recorder().mutex);
    for (Recording* recording : recorder().running) {
      if (recording->start <= span->start) recording->spans.push_back(closed);
    }
  } catch (const std::exception&) {
    // The device has failed, and its next use will say so.
  }
}

}  // namespace detail

Profile::Profile() : recording_(std::make_unique<detail::Recording>()) {
  const std::lock_guard lock(detail::recorder().mutex);
  detail::recorder().running.push_back(recording_.get());
  ++detail::Timed::profiles;
}

Profile::~Profile() { stop(); }

void Profile::stop() {
  const std::lock_guard lock(detail::recorder().mutex);
  detail::Timed::profiles -= int(std::erase(detail::recorder().running, recording_.get()));
}

std::vector<KernelEvent> Profile::events() const {
  const std::lock_guard lock(detail::recorder().mutex);
  std::vector<KernelEvent> events;
  std::vector<std::thread::id> threads;
  for (const auto& span : recording_->spans) {
    KernelEvent& event = events.emplace_back(span->event);
    event.thread = int(std::ranges::find(threads, span->thread) - threads.begin());
    if (event.thread == std::ssize(threads)) threads.push_back(span->thread);
    event.start = detail::seconds_between(recording_->start, span->start);
    event.duration = detail::seconds_between(span->start, span->end);
  }
  std::ranges::stable_sort(events, {}, &KernelEvent::start);
  return events;
}

}  // namespace espalier
