#include "runtime/versions.hpp"

#include <set>

#include "core/text.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"

namespace espalier::detail::runtime {

/// Shared by every `SavedVersion` of one buffer. While `copy` is null and `lost` is false, the
/// buffer itself still has the saved contents.
struct Backup {
  BufferPtr copy;
  bool lost = false;
};

namespace {

/// Guards all backups, and each buffer's `backup` pointer.
constinit ShortMutex backups_mutex;

struct BufferView : Buffer {
  BufferView(const Buffer& source, BufferPtr its_owner) : owner(std::move(its_owner)) {
    data = source.data;
    bytes = source.bytes;
    device = source.device;
    exposure = Exposure::read_only;
  }

  BufferPtr owner;
};

struct LiveVersions {
  ShortMutex mutex;
  std::set<HostVersion*> all;
};

LiveVersions& live_versions() {
  return never_destroyed([] { return new LiveVersions; });
}

}  // namespace

HostVersion::HostVersion(const Buffer& memory, std::function<u64()> its_read, bool misses)
    : read(std::move(its_read)),
      misses_writes(misses),
      first(address(memory.data)),
      last(first + memory.bytes) {
  LiveVersions& live = live_versions();
  const std::lock_guard lock(live.mutex);
  live.all.insert(this);
}

HostVersion::~HostVersion() {
  LiveVersions& live = live_versions();
  const std::lock_guard lock(live.mutex);
  live.all.erase(this);
}

void HostVersion::count_write(const Buffer& written) {
  const u64 start = address(written.data);
  LiveVersions& live = live_versions();
  const std::lock_guard lock(live.mutex);
  for (HostVersion* version : live.all) {
    if (version->first < start + written.bytes && start < version->last) ++version->own_writes;
  }
}

BufferPtr passing_view(const BufferPtr& buffer) {
  return std::make_shared<BufferView>(*buffer, buffer);
}

BufferPtr current_view(const BufferPtr& buffer, DType dtype) {
  const bool aligned = is_aligned(*buffer, dtype);
  HostVersion* const version = buffer->version.get();
  // A graph's replays do not check the version, so the packing of weights must be part of the
  // graph.
  if (version == nullptr || version->misses_writes || is_capturing(buffer->device))
    return aligned ? passing_view(buffer) : copy_of(*buffer, dtype);

  const HostVersion::Stamp now = version->now();
  if (const std::lock_guard lock(version->mutex); version->view && version->viewed == now)
    return version->view;
  // The buffer owns this view, so the view must not own the buffer, or they would form a cycle.
  BufferPtr view =
      aligned ? std::make_shared<BufferView>(*buffer, nullptr) : copy_of(*buffer, dtype);
  BufferPtr former = view;
  const std::lock_guard lock(version->mutex);
  version->view.swap(former);
  version->viewed = now;
  return view;
}

SavedVersion::SavedVersion(const Buffer& buffer, DType dtype) {
  if (buffer.exposure == Exposure::frozen) return;
  if (buffer.version) {
    stamp_ = buffer.version->now();
    return;
  }
  const bool captured = buffer.exposure == Exposure::replayed && is_capturing(buffer.device);
  backup_ = std::make_shared<Backup>();
  std::unique_lock lock(backups_mutex);
  if (const Exposure now = buffer.exposure;
      buffer.may_change() && !(captured && now == Exposure::replayed)) {
    lock.unlock();
    backup_->copy = copy_of(buffer, dtype);
  } else if (std::shared_ptr<Backup> shared = buffer.backup.lock()) {
    backup_ = std::move(shared);
  } else {
    buffer.backup = backup_;
  }
}

BufferPtr SavedVersion::contents(const BufferPtr& buffer) const {
  if (stamp_ && (!buffer->version || buffer->version->now() != *stamp_)) {
    fail("backward",
         "borrowed memory that the forward pass read has been written since, as its version shows: "
         "change it after the backward pass, or give the forward pass a clone");
  }
  if (!backup_) return buffer;
  std::unique_lock lock(backups_mutex);
  if (!backup_->lost) return backup_->copy ? backup_->copy : buffer;
  lock.unlock();
  fail("backward",
       "a tensor that the forward pass saved was exported for writing, and a CUDA graph left no "
       "way to copy it first: export it with read_only, or export a clone");
}

void back_up(const Buffer& buffer, bool replayed) {
  std::unique_lock lock(backups_mutex);
  const std::shared_ptr<Backup> backup = buffer.backup.lock();
  lock.unlock();
  if (!backup) return;
  // No copy is valid if a graph is involved. A copy of a replayed buffer would miss later replays,
  // and a captured copy would be empty until the first replay.
  const bool lost = replayed || is_capturing(buffer.device);
  BufferPtr copy = lost ? nullptr : copy_of(buffer, uint8);
  const std::lock_guard publishing(backups_mutex);
  if (buffer.backup.expired()) return;  // Another thread was first.
  backup->copy = std::move(copy);
  backup->lost = lost;
  buffer.backup.reset();
}

}  // namespace espalier::detail::runtime
