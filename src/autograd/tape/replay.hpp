// Calling a user's function during a backward pass, on the values that the forward pass saw.
//
// `checkpoint` calls its function twice. The first call is logged: its random keys, the value of
// each parameter, and the version of each buffer that it reads. The second call is given those in
// place of what it would find. A function can also depend on things that no log can restore, such
// as a tensor that it captured by reference. So each statement is logged too, with its operands,
// and so is each upload. The second call throws at one that the first did not have.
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

/// Of the buffers, it keeps alive only parameters' values and copies of what may change.
struct CallLog {
  using BufferRef = std::weak_ptr<const Buffer>;
  /// A parameter, or its leaf.
  using Holder = std::shared_ptr<const void>;

  struct Read {
    /// What an outer `Replay` gave in the buffer's place, if anything.
    BufferPtr substitute;
    runtime::SavedVersion version;
  };

  /// Memory that the function itself borrows or exports is a new buffer in each call, so these are
  /// matched in their order.
  struct Borrow {
    BufferRef buffer;
    std::size_t bytes, first_read;
  };

  /// An upload has no operands, and its words are its size and a hash.
  struct Statement {
    std::vector<u64> words;
    std::vector<BufferRef> operands = {};
  };

  /// `Buffer::epochs` when the recording began.
  u64 epoch = 0;
  std::vector<u64> keys;
  /// What stood for each key that was drawn during a capture.
  std::map<u64, Value> captured_keys;
  std::map<Holder, Value> parameters;
  std::map<BufferRef, std::vector<Read>, std::owner_less<>> reads;
  std::vector<Borrow> borrows;
  /// Those that require gradients must recur in order. The others may be left out of the second
  /// call, as an update of running statistics is.
  std::vector<Statement> statements, untracked;
};

/// A scope of one thread. Scopes nest, and the static functions go through all that are open.
class Replay {
 public:
  enum class Mode : std::uint8_t {
    record,  ///< Fills the log.
    repeat,  ///< The same function runs again.
    derive,  ///< Another function runs, and may read what the log has.
  };

  Replay(CallLog& log, Mode mode);
  Replay(const Replay&) = delete;
  ~Replay();

  /// After a repeat, throws if the function has done less than at first.
  void finish();

  static bool is_active() { return innermost_ != nullptr; }
  /// Whether this thread is repeating work, whose side effects it should not repeat.
  static bool is_replaying() { return repeating() != nullptr; }
  static bool is_deriving() { return is_active() && innermost_->mode_ == Mode::derive; }

  /// The next random key, which `draw` gives unless the log does.
  static u64 key(const std::function<u64()>& draw, Replay* scope = innermost_);
  /// Likewise for what stands for a key in a CUDA graph. It is null outside a capture.
  static Value captured_key(u64 key, const std::function<Value()>& make,
                            Replay* scope = innermost_);

  /// What to use for a parameter whose value has been `current` since the epoch `assigned`.
  static Value parameter(const CallLog::Holder& cell, Value current, u64 assigned,
                         Replay* scope = innermost_);
  /// During a repeat this takes an assignment, which then lasts only as long as the scope does.
  static void assign(const CallLog::Holder& cell, Value value);

  /// What to read in place of `buffer`.
  static BufferPtr read(const BufferPtr& buffer, DType dtype, Replay* scope = innermost_);
  /// During a repeat, throws if the first call could have read `buffer`, but did not.
  static void check_unchanged(const BufferPtr& buffer);
  /// These log their work, or throw if the log does not have it.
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
  /// Whether the function has itself borrowed or exported it.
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
