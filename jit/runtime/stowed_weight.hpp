// A weight that is kept only in the layout that its kernel reads.
//
// A GEMM reads a packed copy of its weight, so a model would otherwise take twice its size. A GEMM
// node may have a `StowedWeight` as its weight's buffer. That lets go of the plain weight once it
// is packed, and unpacks it again if anything else wants it. Packing loses no bits.
#pragma once

#include <map>

#include "runtime/products.hpp"

namespace espalier::detail::runtime {

class StowedWeight : public Buffer {
 public:
  StowedWeight(BufferPtr plain, DType dtype);
  /// A 2:4 matrix, which is compressed at once and never keeps its plain form.
  StowedWeight(const Buffer& plain, DType dtype, i64 height, i64 width);

  /// The plain weight if it is in memory, or else null.
  BufferPtr resident() const;
  /// The plain weight, which is dropped again when a GEMM next runs and nothing else holds it.
  BufferPtr plain() const;
  /// The same for a statement. After two of those have unpacked it, it stays in memory, since the
  /// model evidently reads it in both forms.
  BufferPtr plain_for_statement() const;
  BufferPtr packed(const GatherGemm& gemm, const codegen::Packing& packing) const;

 private:
  struct Form {
    BufferPtr packed;
    PackedLayout layout;
  };

  BufferPtr unpacked() const;

  DType dtype_;
  bool compressed_ = false;
  mutable LongMutex mutex_;
  mutable BufferPtr plain_;
  mutable std::map<DerivedName, Form> forms_;
  /// The form that a 2:4 matrix has until a kernel asks for one.
  mutable std::optional<Form> first_;
  mutable int times_unpacked_ = 0;
};

/// A value that has the plain weight.
Value plain_value(const std::shared_ptr<const StowedWeight>& weight, DType dtype);

/// What a GEMM should read for `weight`: its stowed form if it has one, and otherwise itself.
Value as_gemm_weight(const Value& weight);

}  // namespace espalier::detail::runtime
