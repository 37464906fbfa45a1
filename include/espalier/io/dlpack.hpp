// Importing and exporting tensors through DLPack.
//
// The functions are templates over the caller's own `DLManagedTensor` or
// `DLManagedTensorVersioned`. So they work with any version of dlpack.h, and a program that does
// not call them does not need that header.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "espalier/tensor/borrow.hpp"

struct DLManagedTensor;

namespace espalier {

/// The options of `from_dlpack`.
struct ImportOptions {
  /// Promises that the memory never changes, so that packed weights and the like can be cached.
  bool frozen = false;
  /// `version` and `version_misses_writes` are as in `BlobOptions`.
  std::function<std::uint64_t()> version = {};
  bool version_misses_writes = false;
};

namespace detail {

/// The fields of a `DLTensor`, with a pointer that keeps its memory alive.
struct DLView {
  std::shared_ptr<void> memory;
  std::vector<std::int64_t> shape, strides;
  int device_type, device_id, code, bits, lanes;
  bool read_only;
};

inline constexpr unsigned kDLPackMajor = 1, kDLPackReadOnly = 1;

/// Throws if a DLPack tensor's fields cannot be read safely: it is null, or has another major
/// version, a bad rank or no shape.
void check_dlpack(bool given, unsigned major = kDLPackMajor, int rank = 0, bool has_shape = true);
Lazy<Tensor> import_view(DLView view, const ImportOptions& options);
DLView export_view(const Tensor& tensor, ExportOptions options);

template <class Managed>
concept DLVersioned = requires(Managed managed) {
  managed.version;
};

}  // namespace detail

/// Views a DLPack tensor's memory, as `from_blob` does. It takes ownership of `managed`, and calls
/// the deleter even if it throws.
template <class Managed>
Lazy<Tensor> from_dlpack(Managed* managed, const ImportOptions& options = {}) {
  detail::check_dlpack(managed != nullptr);
  const std::shared_ptr<Managed> owner(managed, [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  bool read_only = false;
  if constexpr (detail::DLVersioned<Managed>) {
    detail::check_dlpack(true, managed->version.major);
    read_only = (managed->flags & detail::kDLPackReadOnly) != 0;
  }
  const auto& from = managed->dl_tensor;
  detail::check_dlpack(true, detail::kDLPackMajor, from.ndim, from.shape != nullptr);
  char* const data = from.data ? static_cast<char*>(from.data) + from.byte_offset : nullptr;
  return detail::import_view(
      {.memory = {owner, data},
       .shape = {from.shape, from.shape + from.ndim},
       .strides = {from.strides, from.strides + (from.strides ? from.ndim : 0)},
       .device_type = static_cast<int>(from.device.device_type),
       .device_id = from.device.device_id,
       .code = from.dtype.code,
       .bits = from.dtype.bits,
       .lanes = from.dtype.lanes,
       .read_only = read_only},
      options);
}

/// Exports a tensor's memory, as `to_blob` does. The receiver must call the deleter.
template <class Managed = ::DLManagedTensor>
Managed* to_dlpack(const Tensor& tensor, ExportOptions options = {}) {
  struct Context {
    detail::DLView view;
    Managed managed;
  };
  auto* const context = new Context{detail::export_view(tensor, options), {}};
  auto& [view, managed] = *context;
  managed.manager_ctx = context;
  managed.deleter = [](Managed* self) { delete static_cast<Context*>(self->manager_ctx); };
  if constexpr (detail::DLVersioned<Managed>) {
    managed.version = {detail::kDLPackMajor, 0};
    managed.flags = view.read_only ? detail::kDLPackReadOnly : 0;
  }
  auto& to = managed.dl_tensor;
  to.data = view.memory.get();
  to.device = {static_cast<decltype(to.device.device_type)>(view.device_type), view.device_id};
  to.ndim = static_cast<int>(view.shape.size());
  to.dtype = {static_cast<std::uint8_t>(view.code), static_cast<std::uint8_t>(view.bits), 1};
  to.shape = view.shape.data();
  to.strides = view.strides.data();
  return &managed;
}

}  // namespace espalier
