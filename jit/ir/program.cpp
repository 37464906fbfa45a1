#include "ir/program.hpp"

#include "ir/equality.hpp"

namespace espalier::detail::ir {
namespace {

constexpr u64 kGoldenRatio = 0x9e3779b97f4a7c15;

/// Marks the start of an output's words in a key. No node's description starts with this value.
constexpr u64 kOutputWord = ~u64{0};

/// Two step numbers, either of which may be -1.
constexpr u64 pair_of_steps(int a, int b) { return u64(a) << 32 | std::uint32_t(b); }

/// Finds steps by a hash, with open addressing. `matches(step)` tells whether a step that has the
/// hash is the one that is wanted.
class StepTable {
 public:
  StepTable(std::size_t slots, std::pmr::memory_resource* memory) : slots_(slots, memory) {}

  /// The step that matches, or -1.
  template <class Matches>
  int find(u64 hash, const Matches& matches) const {
    return slots_[place(hash, matches)].step;
  }

  /// Returns the step that matches. If there is none, inserts `step` and returns it.
  template <class Matches>
  int add(u64 hash, int step, const Matches& matches) {
    Slot& slot = slots_[place(hash, matches)];
    if (slot.step >= 0) return slot.step;
    slot = {hash, step};
    if (2 * ++count_ > slots_.size()) grow();
    return step;
  }

 private:
  struct Slot {
    u64 hash = 0;
    int step = -1;
  };

  template <class Matches>
  std::size_t place(u64 hash, const Matches& matches) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = (hash >> 32) & mask;
    while (slots_[at].step >= 0 && !(slots_[at].hash == hash && matches(slots_[at].step)))
      at = (at + 1) & mask;
    return at;
  }

  void grow() {
    std::pmr::vector<Slot> old(4 * slots_.size(), slots_.get_allocator());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.step >= 0) slots_[place(slot.hash, [](int) { return false; })] = slot;
    }
  }

  std::pmr::vector<Slot> slots_;
  std::size_t count_ = 0;
};

/// Lists a graph's nodes in topological order. A chain may have any length, so the recursion is
/// bounded: a node at `kMaxDepth` is set aside and listed first, from an empty stack, and then the
/// traversal restarts.
class Linearizer {
 public:
  Linearizer(Program& program, KeyWriter& key, std::pmr::memory_resource* memory,
             Program::Recall recall)
      : program_(program),
        recall_(recall),
        key_(key),
        visited_(8, memory),
        equal_(64, memory),
        relations_(8, memory),
        set_aside_(memory) {}

  int step_of(const Node* root) {
    while (true) {
      const bool last = set_aside_.empty();
      const int step = visit(last ? root : set_aside_.back(), true, 0);
      if (step == kTooDeep) {
        restarted_ = true;
      } else if (last) {
        return step;
      } else {
        set_aside_.pop_back();
      }
    }
  }

 private:
  static constexpr int kMaxDepth = 128, kTooDeep = -2;

  /// Until the traversal restarts, only a node with several owners (`shared`) can be reached twice,
  /// so only those are recorded in `visited_`.
  int visit(const Node* node, bool shared, int depth) {
    // Multiplying by an odd number is a bijection, so equal keys imply equal addresses.
    const u64 key = address(node) * kGoldenRatio;
    const auto any = [](int) { return true; };
    const bool leaf = node->as<Input>() != nullptr, held = node->holding() != Holding::fresh;
    const bool remember = (shared || restarted_ || held) && !leaf;
    if (const int known = remember ? visited_.find(key, any) : -1; known >= 0) return known;
    if (held && !reading_) reading_ = std::shared_lock(held_mutex());
    if (held && node->remembered && (!node->tracked || recall_ == Program::Recall::all)) {
      return visited_.add(
          key, append(*program_.references.emplace_back(node->remembered->recall()), {}), any);
    }
    if (depth == kMaxDepth && !leaf) {
      set_aside_.push_back(node);
      return kTooDeep;
    }
    PerOperand<int> steps;
    for (const Value& operand : node->operands) {
      steps.push_back(operand ? visit(operand.get(), operand.use_count() > 1, depth + 1) : -1);
      if (steps.back() == kTooDeep) return kTooDeep;
    }
    const int step = append(*node, steps);
    if (remember) visited_.add(key, step, any);
    if (reading_) keep_references(*node, step, held);
    return step;
  }

  void keep_references(const Node& node, int step, bool held) {
    if (held) program_.held.push_back({&node, step});
    for (const Value& operand : node.operands) {
      if (operand && (held || operand->holding() != Holding::fresh))
        program_.references.push_back(operand);
    }
  }

  /// A predicate that tests whether a step's relation is `rows`.
  auto uses(const Relation& rows) const {
    return [this, &rows](int step) { return *program_.node(step).relation() == rows; };
  }

  int append(const Node& node, const PerOperand<int>& operands) {
    const int fresh = static_cast<int>(program_.steps.size());
    u64 hash = value_hash(node) * kGoldenRatio;
    for (const int operand : operands) hash = (std::rotl(hash, 29) + operand) * kGoldenRatio;
    const int step = equal_.add(hash, fresh, [&](int other) {
      return program_.steps[other].operands == operands && same_value(program_.node(other), node);
    });
    if (step != fresh) return step;

    const Relation* rows = node.relation();
    const int relation = rows != nullptr ? relations_.add(rows->identity, step, uses(*rows)) : -1;
    // Copying a small vector, and then moving it, takes longer than this.
    Step& added = program_.steps.emplace_back();
    added.node = &node;
    added.relation = relation;
    for (const int operand : operands) added.operands.push_back(operand);
    describe(node, key_);
    if (node.as<Input>() != nullptr) return step;
    // The node's description tells how many operands follow.
    for (const int operand : operands) key_.push(pair_of_steps(operand, relation));
    if (rows != nullptr) {
      const Relation* groups = rows->group_in.get();
      key_.push(groups ? relations_.find(groups->identity, uses(*groups)) : -1);
    }
    return step;
  }

  Program& program_;
  Program::Recall recall_;
  std::shared_lock<Short<std::shared_mutex>> reading_;
  KeyWriter& key_;
  StepTable visited_, equal_, relations_;
  std::pmr::vector<const Node*> set_aside_;
  bool restarted_ = false;
};

}  // namespace

std::vector<Value> inputs_for(std::span<const Request> requests,
                              std::span<const BufferPtr> buffers) {
  std::vector<Value> inputs;
  inputs.reserve(requests.size());
  for (const Request& request : requests) {
    inputs.push_back(input(buffers[inputs.size()], request.node->dtype, request.node->size));
  }
  return inputs;
}

Program::Program(std::span<const Request> requests, std::pmr::memory_resource* memory,
                 Recall recall)
    : steps(memory), outputs(memory), key(memory), held(memory), references(memory) {
  steps.reserve(48);
  KeyWriter words(key);
  Linearizer linearizer(*this, words, memory, recall);
  for (const Request& request : requests) {
    // A lone request is its own peer. Skip the search, since a backward pass may have very many.
    int peer = request.rows < 0 ? int(outputs.size()) : 0;
    while (requests[peer].rows != request.rows) ++peer;
    // A program with one output leaves the width out of its key, so that one plan can serve every
    // width.
    const i64 width = requests.size() > 1 ? request.width : 0;
    outputs.push_back({linearizer.step_of(request.node), peer, width});
    words.push(kOutputWord, pair_of_steps(outputs.back().step, peer), width);
  }
}

u64 Program::key_hash() const {
  u64 hash = 0;
  // The multiplications are outside the chain of dependent instructions, so they overlap.
  for (const u64 word : key) hash = std::rotl(hash, 29) + word * kGoldenRatio;
  return hash * kGoldenRatio;
}

}  // namespace espalier::detail::ir
