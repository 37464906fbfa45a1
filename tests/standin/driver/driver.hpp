// The driver's state, and the frame in which every entry point runs.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <regex>
#include <set>
#include <thread>
#include <unordered_map>

#include "fault.hpp"
#include "machine/launch.hpp"

namespace standin {

struct Architecture {
  int version;  ///< 80 for sm_80.
  int multiprocessors;
  unsigned shared_bytes;  ///< The most that a block can opt in to.
};

constexpr unsigned kDefaultSharedBytes = 48 * 1024;
constexpr unsigned kMaxThreads = 1024;
constexpr std::array<uint32_t, 3> kMaxBlock{1024, 1024, 64}, kMaxGrid{0x7fffffff, 65535, 65535};

struct Stream;
struct Capture;

/// The first `count` pieces of work that were given to a stream.
struct Mark {
  std::shared_ptr<Stream> stream;
  uint64_t count = 0;
};

/// A place in a capture: the nodes that come before it. Outside one, `capture` is null.
struct Frontier {
  std::shared_ptr<Capture> capture;
  std::set<size_t> nodes;
};

/// A device's primary context, the only kind there is here.
struct Context {
  int device = 0;
  int references = 0;
  CUresult sticky = CUDA_SUCCESS;
  std::shared_ptr<Stream> null_stream;
  std::unordered_map<std::thread::id, std::shared_ptr<Stream>> thread_streams;
  /// Those that may have work left, destroyed or not, the most recently used last.
  std::vector<std::shared_ptr<Stream>> busy;
};

struct Stream {
  struct Work {
    std::vector<Mark> after;
    std::function<void()> run;
  };
  Context* context;
  bool blocking;  ///< Ordered with the NULL stream.
  std::deque<Work> queue;
  uint64_t finished = 0;
  Frontier captured;
};

struct Event {
  Context* context;
  bool timed;
  Mark mark;
  /// When the stream reached the last record, if the event is timed.
  std::shared_ptr<std::chrono::steady_clock::time_point> reached;
  Frontier captured;
  bool queried = false;
};

/// Work to be run again and again. An executable graph is a copy.
struct Graph {
  Context* context;
  std::vector<std::function<void()>> nodes;
  std::vector<std::shared_ptr<void>> user_objects;
  Mark last_launch;
};

struct UserObject {
  std::vector<std::shared_ptr<void>> references;  ///< The caller's.
};

struct Capture {
  uint64_t id;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  CUgraph graph;
  std::vector<std::shared_ptr<Stream>> streams;  ///< The one that began it comes first.
  bool invalidated = false, ended = false;
};

struct LoadedFunction {
  Context* context;
  std::shared_ptr<const Kernel> kernel;
  uint64_t dynamic_shared_limit;
};

struct Module {
  Context* context;
  std::unordered_map<std::string, CUfunction> functions;
  std::vector<uint64_t> variables;
};

/// Objects by handle. No handle is used twice, so a stale one is always recognised.
template <class Handle, class T>
class Registry {
 public:
  explicit Registry(const char* noun) : noun_(noun) {}

  Handle add(T object) {
    const auto handle = reinterpret_cast<Handle>(next_ += 16);
    objects_[handle] = std::make_shared<T>(std::move(object));
    return handle;
  }
  const std::shared_ptr<T>& at(Handle handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) fail(check::invalid_handle, "not a live %s", noun_);
    return found->second;
  }
  void remove(Handle handle) {
    at(handle);
    objects_.erase(handle);
  }
  void remove_all(const Context& context) {
    std::erase_if(objects_, [&](const auto& entry) { return entry.second->context == &context; });
  }

 private:
  const char* noun_;
  uintptr_t next_ = reinterpret_cast<uintptr_t>(this) << 16;
  std::unordered_map<Handle, std::shared_ptr<T>> objects_;
};

/// A failure that is an answer and not a mistake, so nothing is printed: no memory, for example.
struct Answer {
  CUresult result;
};

struct Driver {
  std::mutex mutex;
  bool initialized = false;
  Architecture architecture{};
  std::vector<Context> contexts;  ///< One for each device.
  GlobalMemory memory;
  Registry<CUstream, Stream> streams{"stream"};
  Registry<CUevent, Event> events{"event"};
  Registry<CUmodule, Module> modules{"module"};
  Registry<CUfunction, LoadedFunction> functions{"function"};
  Registry<CUgraph, Graph> graphs{"graph"};
  Registry<CUgraphExec, Graph> executables{"executable graph"};
  Registry<CUuserObject, UserObject> user_objects{"user object"};
  std::vector<std::shared_ptr<Capture>> captures;  ///< Those that have not ended.

  std::vector<std::unique_ptr<LaunchRecord>> log;
  StandinTotals totals{};
  uint64_t allocations_to_failure = 0, memory_limit = UINT64_MAX, shuffle_seed = 0;
  Skipping skipping;
  std::optional<std::regex> skipped_kernels;
  std::optional<StandinFault> last_fault;
};

/// Never destroyed, so that calls made during static destruction still work.
Driver& driver();

/// Prints the fault, and keeps it for Standin::take_fault.
CUresult report(const char* where, const Fault& fault);

/// Runs an entry point's body under the driver's lock, and makes a CUresult of how it ends.
CUresult enter(const char* name, const std::function<void()>& body);

/// Calls a user's function that may not use CUDA.
void call_back(CUhostFn function, void* argument);

void require(bool condition, const char* complaint);

template <class T>
T& output(T* pointer) {
  require(pointer != nullptr, "the pointer for the result is null");
  return *pointer;
}

Context& primary_context(CUdevice device);
/// The calling thread's context. It exists, is retained and has not faulted.
Context& current_context();
Context& context_of(CUcontext handle);
void require_healthy(const Context& context);

}  // namespace standin
