// Calling a user's function during a backward pass, on the values that the forward pass saw.
//
// `checkpoint` calls its function twice. The first call is logged: its random keys, the value of
// each parameter, and the version of each buffer that it reads. The second call gets the logged
// values instead of the current ones. A function can also depend on things that no log can restore,
// such as a tensor that it captured by reference. To detect that, each statement with its operands
// and each upload is logged too, and the second call throws at any that is not in the log.
//
// The function of `with_backward` is called once, with a log of that op's operands.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "ir/program.hpp"
#include "runtime/versions.hpp"

namespace espalier::detail {

/// What one call read and evaluated. The only buffers that it keeps alive are the values of
/// parameters, and copies of memory that may change.
struct CallLog {
  using BufferRef = std::weak_ptr<const Buffer>;
  /// Identifies a parameter, by its shared state or by its `Leaf`.
  using Holder = std::shared_ptr<const void>;

  struct Read {
    /// The buffer that an outer `Replay` substituted for this one, or null.
    BufferPtr substitute;
    runtime::SavedVersion version;
  };

  /// Memory that the function itself borrows or exports gets a new `Buffer` in each call, so the
  /// two calls' borrows are matched by their order instead of by identity.
  struct Borrow {
    BufferRef buffer;
    std::size_t bytes, first_read;
  };

  /// The fingerprint of a statement or an upload. An upload has no operands, and its words are its
  /// size and a hash of its bytes.
  struct Statement {
    std::vector<u64> words;
    std::vector<BufferRef> operands = {};
  };

  /// `Buffer::epochs` when the recording began.
  u64 epoch = 0;
  std::vector<u64> keys;
  /// For each random key drawn during a CUDA graph capture, the device value that replaces it.
  std::map<u64, Value> captured_keys;
  std::map<Holder, Value> parameters;
  std::map<BufferRef, std::vector<Read>, std::owner_less<>> reads;
  std::vector<Borrow> borrows;
  /// The second call must repeat `statements`, which require gradients, in order. It may leave out
  /// `untracked` ones, such as an update of running statistics.
  std::vector<Statement> statements, untracked;
};

/// A scope in which this thread records or replays a `CallLog`. Scopes nest, and the static
/// functions consult all that are open.
class Replay {
 public:
  enum class Mode : std::uint8_t {
    record,  ///< Fills the log.
    repeat,  ///< The same function runs again.
    derive,  ///< A backward function runs, and reads the logged values.
  };

  Replay(CallLog& log, Mode mode);
  Replay(const Replay&) = delete;
  ~Replay();

  /// Call this after a repeat. It throws if the function did less than in its first call.
  void finish();

  static bool is_active() { return innermost_ != nullptr; }
  /// Whether this thread is repeating work, whose side effects it should not repeat.
  static bool is_replaying() { return repeating() != nullptr; }
  static bool is_deriving() { return is_active() && innermost_->mode_ == Mode::derive; }

  /// Returns the next random key: the logged one if there is one, and otherwise `draw()`.
  static u64 key(const std::function<u64()>& draw, Replay* scope = innermost_);
  /// Returns the device value that replaces `key` in a CUDA graph, from the log or from `make`. It
  /// is null outside a capture.
  static Value captured_key(u64 key, const std::function<Value()>& make,
                            Replay* scope = innermost_);

  /// Returns the value to use for a parameter, which has held `current` since the epoch `assigned`.
  static Value parameter(const CallLog::Holder& cell, Value current, u64 assigned,
                         Replay* scope = innermost_);
  /// Assigns to a parameter during a repeat. The new value is visible only until the scope ends.
  static void assign(const CallLog::Holder& cell, Value value);

  /// Returns the buffer to read in place of `buffer`, with the contents that the first call saw.
  static BufferPtr read(const BufferPtr& buffer, DType dtype, Replay* scope = innermost_);
  /// During a repeat, throws if `buffer` predates the repeat and the first call did not read it.
  static void check_unchanged(const BufferPtr& buffer);
  /// These log a statement or an upload. During a repeat, they throw if it is not in the log.
  static void statement(const ir::Program& program, bool tracked);
  static void upload(const void* bytes, std::size_t size);

 private:
  struct Cursor {
    const std::vector<CallLog::Read>* reads;
    std::size_t next;
  };

  static Replay* repeating();
  static void note(const CallLog::Statement& statement, bool tracked);
  bool repeats(const CallLog::Statement& now, const CallLog::Statement& first) const;
  /// Whether the function itself borrowed or exported `buffer` during this call.
  bool is_own_borrow(const Buffer& buffer) const;
  void skip_known_borrows();
  void log_read(const BufferPtr& buffer, const BufferPtr& seen, DType dtype);
  BufferPtr repeat_read(const BufferPtr& buffer);

  static inline constinit thread_local Replay* innermost_ = nullptr;

  CallLog& log_;
  Mode mode_;
  u64 epoch_;
  std::size_t next_key_ = 0, next_borrow_ = 0, next_statement_ = 0;
  bool matched_a_borrow_ = false;
  std::map<CallLog::BufferRef, Cursor, std::owner_less<>> cursors_;
  std::map<CallLog::Holder, Value> assigned_;
  Replay* outer_;
};

}  // namespace espalier::detail
