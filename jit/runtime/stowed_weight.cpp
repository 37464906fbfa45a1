#include "runtime/stowed_weight.hpp"

#include "runtime/devices.hpp"
#include "runtime/versions.hpp"

namespace espalier::detail::runtime {
namespace {

constexpr const char* kUnpack = "unpack";

}  // namespace

StowedWeight::StowedWeight(BufferPtr plain, DType dtype) : dtype_(dtype), plain_(std::move(plain)) {
  bytes = plain_->bytes;
  device = plain_->device;
  fixed_size = plain_->fixed_size.load();
  is_stowed = true;
}

StowedWeight::StowedWeight(const Buffer& plain, DType dtype, i64 height, i64 width)
    : dtype_(dtype), compressed_(true) {
  bytes = height * width * size_of(dtype);
  device = plain.device;
  fixed_size = height * width;
  is_stowed = true;
  const PackedLayout layout({nullptr, height, width},
                            {.block_n = 16, .padded_k = width, .compressed = true});
  first_ = Form{pack(plain, dtype, layout), layout};
}

BufferPtr StowedWeight::resident() const {
  const std::lock_guard lock(mutex_);
  return plain_;
}

BufferPtr StowedWeight::unpacked() const {
  if (plain_) return plain_;
  const Form& form = first_ ? *first_ : forms_.begin()->second;
  return unpack(*form.packed, dtype_, form.layout);
}

BufferPtr StowedWeight::plain() const {
  const std::lock_guard lock(mutex_);
  if (plain_ || compressed_) return unpacked();
  const Building building;
  BufferPtr restored = unpacked();
  restored->fixed_size = fixed_size.load();
  const NoFork publishing;
  return plain_ = std::move(restored);
}

BufferPtr StowedWeight::plain_for_statement() const {
  if (const std::lock_guard lock(mutex_); !plain_) ++times_unpacked_;
  return plain();
}

BufferPtr StowedWeight::packed(const GatherGemm& gemm, const codegen::Packing& packing) const {
  const PackedLayout layout(gemm, packing);
  BufferPtr dropped;  // Freed after unlocking, since the host may own it.
  std::unique_lock lock(mutex_);
  if (const BufferPtr exported = plain_ && plain_->may_change() ? plain_ : nullptr) {
    lock.unlock();
    const BufferPtr view = current_view(exported, dtype_);
    const Building::Exemption packed_each_time(view->may_change());
    return {view, &packed_weight(*view, dtype_, gemm, packing)};
  }
  auto found = forms_.find(layout.name());
  if (found == forms_.end()) {
    const Building building;
    Form form{pack(*unpacked(), dtype_, layout), layout};
    const NoFork publishing;
    found = forms_.emplace(layout.name(), std::move(form)).first;
    if (first_) dropped = std::exchange(first_, std::nullopt)->packed;
  }
  if (plain_.use_count() == 1 && times_unpacked_ < 2 && !is_capturing(device)) dropped.swap(plain_);
  return found->second.packed;
}

Value plain_value(const std::shared_ptr<const StowedWeight>& weight, DType dtype) {
  const auto size = i64(weight->bytes / size_of(dtype));
  if (BufferPtr plain = weight->resident())
    return input({std::move(plain), {}, weight}, dtype, size);
  const auto run = [weight](Call::Operands) { return weight->plain_for_statement(); };
  Value value =
      call({input(weight, dtype, size)}, dtype, size, {.run = run, .tag = kUnpack}, kUnpack);
  // Remembering it would keep the plain weight for as long as the expression lives.
  value->set_holding(Holding::constant);
  return value;
}

Value as_gemm_weight(const Value& weight) {
  if (const Input* stored = weight->as<Input>())
    return stored->stowed ? input(stored->stowed, weight->dtype, weight->size) : weight;
  const Call* called = weight->as<Call>();
  return called != nullptr && called->function->tag.kind == kUnpack ? operand_of(*weight, 0)
                                                                    : weight;
}

}  // namespace espalier::detail::runtime
