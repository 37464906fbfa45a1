// Vector clocks, which say what happens before what in a warp-specialised block.
//
// An *agent* is a thread, or something that works for threads asynchronously: a warpgroup's tensor
// cores, or the copies that complete on one mbarrier. Every access is stamped with its agent and
// the time. A thread's `Knowledge` has a time for each agent, before which that agent's accesses
// are ordered before the thread's next. Barriers pass knowledge from thread to thread.
#pragma once

#include <deque>
#include <memory>

#include "machine/kernel.hpp"

namespace standin {

struct Knowledge {
  std::vector<uint32_t> ordered;
  /// Writes before this time are also followed by a proxy fence, so wgmma and TMA can see them.
  std::vector<uint32_t> fenced;

  void learn(const Knowledge& other);
};

enum class AgentKind : uint8_t { Thread, Copy, Wgmma, BulkStore };

class Clocks {
 public:
  explicit Clocks(int threads);

  void begin_block();
  uint32_t now() const { return now_; }
  /// Returns a time that is after every access so far.
  uint32_t tick() { return ++now_; }
  /// Time runs on from block to block, so an earlier block's stamps need no clearing.
  bool is_current(uint32_t time) const { return time >= block_start_; }

  int new_agent(AgentKind kind);
  AgentKind kind_of(int agent) const { return kinds_[agent]; }
  Knowledge nothing() const { return *nothing_; }
  /// Threads that have learnt the same things share one object.
  const Knowledge& knowledge_of(int thread) const { return *known_[thread]; }

  /// Adds the lanes' own accesses, and all that they know, to `message`.
  void release(int warp, Mask lanes, Knowledge& message);
  void acquire(int warp, Mask lanes, const Knowledge& message);
  void sync_warp(int warp, Mask lanes);
  void sync_block();
  void fence_proxy(int warp, Mask lanes);
  /// The lanes learn that what `agent` began before `time` is complete.
  void await(int warp, Mask lanes, int agent, uint32_t time);

  bool is_ordered(int agent, uint32_t time, int thread) const {
    return agent == thread || known_[thread]->ordered[agent] > time;
  }
  bool is_fenced(int agent, uint32_t time, int thread) const {
    return known_[thread]->fenced[agent] > time || (agent == thread && fences_[thread] > time);
  }

  /// Calls `visit(lanes)` for each set of the given lanes that share their knowledge.
  template <class Visit>
  void for_alike(int warp, Mask lanes, Visit visit) const {
    while (lanes != 0) {
      const auto* known = &known_[warp * kLanes];
      const Knowledge* first = known[std::countr_zero(lanes)].get();
      const Mask alike = lanes & lanes_where([&](int lane) { return known[lane].get() == first; });
      lanes &= ~alike;
      visit(alike);
    }
  }

 private:
  template <class Change>
  void update(int warp, Mask lanes, Change change);

  int threads_;
  std::vector<AgentKind> kinds_;
  std::shared_ptr<const Knowledge> nothing_;
  std::vector<std::shared_ptr<const Knowledge>> known_;
  std::vector<uint32_t> fences_;  ///< Each thread's last.
  uint32_t now_ = 1, block_start_ = 1;
};

/// The commit groups of one agent's work.
class CommitGroups {
 public:
  void commit(uint32_t time) { ends_.push_back(time); }
  /// Waits until at most `left` are pending. Returns the time before which all work is complete.
  uint32_t await(size_t left) {
    for (; ends_.size() > left; ends_.pop_front()) complete_ = ends_.front();
    return complete_;
  }

 private:
  std::deque<uint32_t> ends_;
  uint32_t complete_ = 0;
};

}  // namespace standin
