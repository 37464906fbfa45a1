#include "autograd/tape/replay.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/text.hpp"
#include "runtime/execute.hpp"
#include "runtime/remember.hpp"

namespace espalier::detail {
namespace {

[[noreturn]] void refuse_repeat(std::string_view difference) {
  fail("checkpoint", "called again for the backward pass, the function ", difference,
       ". It must compute the same both times: capture tensors and numbers by value, and change a "
       "module's mode only after the backward pass");
}

/// Returns a program's key, followed by those of its kernel arguments that are not addresses.
std::vector<u64> fingerprint(const ir::Program& program) {
  std::vector<u64> words(program.key.begin(), program.key.end());
  for (const ir::Step& step : program.steps) {
    words.push_back(step.node->size);
    if (const ir::Map* map = step.node->as<ir::Map>())
      words.insert(words.end(), map->scalars.begin(), map->scalars.end());
    if (const ir::Attend* attention = step.node->as<ir::Attend>())
      words.push_back(std::bit_cast<std::uint32_t>(attention->scale));
    if (const ir::Relation* rows = step.node->relation()) {
      words.push_back(rows->affine.offset);
      for (const auto& [size, stride, first, last] : rows->affine.dims)
        words.insert(words.end(), {u64(size), u64(stride), u64(first), u64(last)});
    }
  }
  return words;
}

}  // namespace

Replay::Replay(CallLog& log, Mode mode)
    : log_(log), mode_(mode), epoch_(++Buffer::epochs), outer_(std::exchange(innermost_, this)) {
  if (mode == Mode::record) log.epoch = epoch_;
  runtime::substitute_input = [](const BufferPtr& buffer, DType dtype) {
    return read(buffer, dtype);
  };
}

Replay::~Replay() {
  innermost_ = outer_;
  if (outer_ == nullptr) runtime::substitute_input = nullptr;
}

void Replay::finish() {
  if (next_statement_ < log_.statements.size()) refuse_repeat("evaluated fewer statements");
  skip_known_borrows();
  if (matched_a_borrow_ && next_borrow_ < log_.borrows.size())
    refuse_repeat("borrowed less memory");
}

Replay* Replay::repeating() {
  Replay* scope = innermost_;
  while (scope != nullptr && scope->mode_ != Mode::repeat) scope = scope->outer_;
  return scope;
}

u64 Replay::key(const std::function<u64()>& draw, Replay* scope) {
  if (scope == nullptr) return draw();
  std::vector<u64>& keys = scope->log_.keys;
  if (scope->mode_ == Mode::record) return keys.emplace_back(key(draw, scope->outer_));
  return scope->next_key_ < keys.size() ? keys[scope->next_key_++] : key(draw, scope->outer_);
}

Value Replay::captured_key(u64 key, const std::function<Value()>& make, Replay* scope) {
  if (scope == nullptr) return make();
  std::map<u64, Value>& known = scope->log_.captured_keys;
  if (scope->mode_ == Mode::repeat) return known.contains(key) ? known.at(key) : nullptr;
  Value made = captured_key(key, make, scope->outer_);
  return made && scope->mode_ == Mode::record ? known.try_emplace(key, made).first->second : made;
}

Value Replay::parameter(const CallLog::Holder& cell, Value current, u64 assigned, Replay* scope) {
  if (scope == nullptr) return current;
  std::map<CallLog::Holder, Value>& logged = scope->log_.parameters;
  if (scope->assigned_.contains(cell)) return scope->assigned_.at(cell);
  if (scope->mode_ != Mode::record) {
    const auto found =
        logged.find(scope->mode_ == Mode::repeat ? cell : current->as<ir::Input>()->edge.grad_fn);
    if (found != logged.end()) return found->second;
  }
  if (scope->mode_ == Mode::derive && assigned >= scope->log_.epoch) {
    fail("with_backward",
         "the function reads a parameter or a buffer that has been assigned since the forward "
         "pass: capture its value() there instead");
  }
  Value seen = parameter(cell, std::move(current), assigned, scope->outer_);
  if (scope->mode_ == Mode::record) logged.try_emplace(cell, seen);
  return seen;
}

void Replay::assign(const CallLog::Holder& cell, Value value) {
  repeating()->assigned_[cell] = std::move(value);
}

bool Replay::is_own_borrow(const Buffer& buffer) const {
  return buffer.epoch >= epoch_ && buffer.may_change() && buffer.exposure != Exposure::replayed;
}

// Skips the borrows that were already matched by identity, which happens when the function kept a
// buffer from its first call.
void Replay::skip_known_borrows() {
  while (next_borrow_ < log_.borrows.size() && cursors_.contains(log_.borrows[next_borrow_].buffer))
    ++next_borrow_;
}

void Replay::log_read(const BufferPtr& buffer, const BufferPtr& seen, DType dtype) {
  std::vector<CallLog::Read>& reads = log_.reads[buffer];
  if (is_own_borrow(*buffer) && cursors_.try_emplace(buffer).second)
    log_.borrows.push_back({buffer, buffer->bytes, reads.size()});
  reads.push_back({seen != buffer ? seen : nullptr, {*seen, dtype}});
}

BufferPtr Replay::repeat_read(const BufferPtr& buffer) {
  if (const auto logged = log_.reads.find(buffer); logged != log_.reads.end()) {
    cursors_.try_emplace(buffer, Cursor{&logged->second, 0});
  } else if (!cursors_.contains(buffer)) {
    const bool changes = buffer->may_change() && buffer->exposure != Exposure::replayed;
    if (mode_ == Mode::derive && changes && buffer->epoch < log_.epoch) {
      fail("with_backward",
           "the function reads borrowed or exported memory that was none of the operands, and may "
           "have "
           "changed since the forward pass: capture a clone of it, or borrow it as frozen");
    }
    if (mode_ != Mode::repeat || !is_own_borrow(*buffer)) return buffer;
    skip_known_borrows();
    if (next_borrow_ == log_.borrows.size() || log_.borrows[next_borrow_].bytes != buffer->bytes)
      refuse_repeat("borrowed other memory");
    const CallLog::Borrow& first = log_.borrows[next_borrow_++];
    cursors_.try_emplace(buffer, Cursor{&log_.reads.at(first.buffer), first.first_read});
    matched_a_borrow_ = true;
  }
  auto& [reads, next] = cursors_.at(buffer);
  const auto& [substitute, version] = (*reads)[std::min(next++, reads->size() - 1)];
  return version.contents(substitute ? substitute : buffer);
}

BufferPtr Replay::read(const BufferPtr& buffer, DType dtype, Replay* scope) {
  if (scope == nullptr) return buffer;
  if (scope->mode_ != Mode::record) return read(scope->repeat_read(buffer), dtype, scope->outer_);
  BufferPtr seen = read(buffer, dtype, scope->outer_);
  scope->log_read(buffer, seen, dtype);
  return seen;
}

void Replay::check_unchanged(const BufferPtr& buffer) {
  const Replay* scope = repeating();
  if (scope != nullptr && buffer->epoch < scope->epoch_ && !scope->log_.reads.contains(buffer))
    refuse_repeat("read a tensor that it did not read at first");
}

// An operand that this call created needs no comparison: it came from a statement or an upload that
// has already been checked.
bool Replay::repeats(const CallLog::Statement& now, const CallLog::Statement& first) const {
  const auto same = [&](const CallLog::BufferRef& ours, const CallLog::BufferRef& theirs) {
    const BufferPtr buffer = ours.lock();
    return buffer->epoch >= epoch_ || buffer->derived || buffer == theirs.lock();
  };
  return now.words == first.words && std::ranges::equal(now.operands, first.operands, same);
}

void Replay::note(const CallLog::Statement& statement, bool tracked) {
  if (Building::under_way()) return;
  for (Replay* scope = innermost_; scope != nullptr; scope = scope->outer_) {
    auto& logged = tracked ? scope->log_.statements : scope->log_.untracked;
    if (scope->mode_ == Mode::record) logged.push_back(statement);
    if (scope->mode_ != Mode::repeat) continue;
    const auto is_same = [&](const auto& first) { return scope->repeats(statement, first); };
    std::size_t& next = scope->next_statement_;
    if (tracked ? next == logged.size() || !is_same(logged[next++])
                : std::ranges::none_of(logged, is_same))
      refuse_repeat("evaluated other ops, tensors, sizes or numbers");
    break;
  }
}

void Replay::statement(const ir::Program& program, bool tracked) {
  if (!is_active()) return;
  runtime::keep_unchanged(program);
  CallLog::Statement statement{fingerprint(program)};
  for (const ir::Step& step : program.steps) {
    const ir::Input* stored = step.node->as<ir::Input>();
    if (stored != nullptr && stored->buffer) statement.operands.push_back(stored->buffer);
  }
  note(statement, tracked);
}

void Replay::upload(const void* bytes, std::size_t size) {
  if (!is_active()) return;
  const std::string_view contents(static_cast<const char*>(bytes), size);
  note({{size, std::hash<std::string_view>()(contents)}}, false);
}

}  // namespace espalier::detail
