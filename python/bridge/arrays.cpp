#include "bridge/arrays.hpp"

#include <algorithm>
#include <array>
#include <boost/container_hash/hash.hpp>
#include <cstring>

#include "bridge/torch.hpp"
#include "bridge/unlocked.hpp"
#include "espalier/io/dlpack.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail::python {
namespace {

constexpr const char* kDTypes = "bool, uint8, int8, int32, int64, float16, bfloat16 and float32";

[[noreturn]] void refuse_array(nb::handle array) {
  const nb::object dtype = nb::getattr(array, "dtype", nb::none());
  fail("Tensor", "an array of the dtype ", text_of(dtype), " cannot be shared. The dtypes are ",
       kDTypes, ", in the machine's byte order: convert it to one of those");
}

bool is_supported(nb::dlpack::dtype dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = nb::dlpack::dtype_code(dtype.code);
  if (code == Float) return dtype.bits == 16 || dtype.bits == 32;
  if (code == Int) return dtype.bits != 16;
  return code == Bfloat || ((code == Bool || code == UInt) && dtype.bits == 8);
}

nb::object capsule_of_tensor(nb::handle tensor) {
  try {
    return Torch::required().to_dlpack(tensor);
  } catch (const nb::python_error& error) {
    fail("Tensor", "a PyTorch tensor with the layout ", text_of(tensor.attr("layout")), " on ",
         text_of(tensor.attr("device")), " cannot be shared: ", text_of(error.value()));
  }
}

template <class... Framework>
nb::object exported(BufferPtr buffer, const Shape& shape, DType dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = dtype == boolean     ? Bool
                    : dtype == uint8     ? UInt
                    : dtype == bfloat16  ? Bfloat
                    : is_floating(dtype) ? Float
                                         : Int;
  const Device device = buffer->device;
  std::array<std::size_t, Shape::kMaxRank> sizes{};
  std::ranges::copy(shape, sizes.begin());
  // An empty buffer may have no address, but NumPy wants one.
  alignas(64) static char nothing;
  void* const data = buffer->data != nullptr || device.is_cuda() ? buffer->data : &nothing;
  const nb::capsule owner(new BufferPtr(std::move(buffer)),
                          [](void* held) noexcept { delete static_cast<BufferPtr*>(held); });
  return nb::cast(
      nb::ndarray<Framework...>(data, shape.size(), sizes.data(), owner, nullptr,
                                {std::uint8_t(code), std::uint8_t(8 * size_of(dtype)), 1},
                                device.is_cuda() ? nb::device::cuda::value : nb::device::cpu::value,
                                std::max(device.index(), 0)),
      nb::rv_policy::reference);
}

}  // namespace

bool is_array(nb::handle value) {
  return Torch::is_tensor(value) || nb::hasattr(value.type(), ESPALIER_NAME(__dlpack__));
}

Memory::Memory(nb::handle array)
    : elements_(std::make_shared<nb::ndarray<nb::ro>>()), is_torch_(Torch::is_tensor(array)) {
  const nb::object source = is_torch_ ? capsule_of_tensor(array) : nb::borrow(array);
  if (!nb::try_cast(source, *elements_, false) || !is_supported(elements_->dtype()))
    refuse_array(array);
  check_dlpack(true, kDLPackMajor, int(elements_->ndim()));
}

TermPtr Memory::borrow(bool frozen) const {
  const nb::ndarray<nb::ro>& from = *elements_;
  void* const data = const_cast<void*>(from.data());
  DLView view{.shape = {from.shape_ptr(), from.shape_ptr() + from.ndim()},
              .device_type = from.device_type(),
              .device_id = from.device_id(),
              .code = from.dtype().code,
              .bits = from.dtype().bits,
              .lanes = from.dtype().lanes,
              .read_only = true};
  if (!is_contiguous()) view.strides = {from.stride_ptr(), from.stride_ptr() + from.ndim()};
  ImportOptions options{.version_misses_writes = !frozen};
  if (is_torch_ || frozen) {
    // PyTorch checks the versions of what a backward pass reads, so the library's is a constant.
    // The function also holds the memory. An owner would be kept until the GPU had finished with
    // it, which PyTorch's allocator does not need, since it frees in the order of the stream.
    options.version = [held = elements_] { return 0; };
  }
  view.memory = {is_torch_ ? nullptr : elements_, data};
  if (from.device_type() == nb::device::cpu::value)
    return collapse(import_view(std::move(view), options));
  const Unlocked unlocked(Device::cuda(from.device_id()), false);
  return collapse(import_view(std::move(view), options));
}

bool Memory::is_contiguous() const {
  i64 step = 1;
  for (std::size_t axis = elements_->ndim(); axis-- > 0;) {
    if (elements_->shape(axis) > 1 && elements_->stride(axis) != step)
      return elements_->size() == 0;
    step *= i64(elements_->shape(axis));
  }
  return true;
}

bool Memory::is_same_view(const Memory& other) const {
  const nb::ndarray<nb::ro>&a = *elements_, &b = *other.elements_;
  return a.data() == b.data() && a.dtype() == b.dtype() && a.ndim() == b.ndim() &&
         std::equal(a.shape_ptr(), a.shape_ptr() + a.ndim(), b.shape_ptr()) &&
         std::equal(a.stride_ptr(), a.stride_ptr() + a.ndim(), b.stride_ptr());
}

bool Memory::is_held_by(nb::handle tensor) const {
  if (elements_->size() == 0) return true;
  return nb::cast<std::uintptr_t>(tensor.attr(ESPALIER_NAME(data_ptr))()) ==
             reinterpret_cast<std::uintptr_t>(elements_->data()) &&
         nb::cast<std::size_t>(tensor.attr(ESPALIER_NAME(nbytes))) == elements_->nbytes();
}

i64 Memory::sample() const {
  constexpr std::size_t kSamples = 31;
  const nb::ndarray<nb::ro>& from = *elements_;
  if (from.device_type() != nb::device::cpu::value || from.data() == nullptr) return 0;
  const std::size_t count = std::min(kSamples, from.size());
  std::array<u64, kSamples> elements{};
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t place = i * from.size() / count;
    i64 offset = 0;
    for (std::size_t axis = from.ndim(); axis-- > 0; place /= from.shape(axis))
      offset += i64(place % from.shape(axis)) * from.stride(axis);
    std::memcpy(&elements[i], static_cast<const char*>(from.data()) + offset * i64(from.itemsize()),
                from.itemsize());
  }
  return i64(boost::hash_range(elements.begin(), elements.end()));
}

nb::object array_over(BufferPtr buffer, const Shape& shape, DType dtype, Library library) {
  if (buffer->device.is_cuda()) {
    if (!gpu::has_host())
      fail("Tensor", "it is on a GPU, and no PyTorch with CUDA is imported: call cpu() first");
    const bool is_foreign = buffer->bytes > 0 && !gpu::is_hosts(*buffer);
    {
      const Unlocked unlocked(buffer->device, false);
      if (is_foreign) buffer = runtime::copy_of(*buffer, dtype);
      runtime::backend(buffer->device).hand_over(*buffer);
    }
    return gpu::tensor_over(*buffer, shape, dtype);
  }
  if (gives_torch(library))
    return Torch::required().from_dlpack(exported(std::move(buffer), shape, dtype));
  if (dtype == bfloat16) fail("Tensor", "NumPy has no bfloat16: call float() first");
  return exported<nb::numpy>(std::move(buffer), shape, dtype);
}

nb::tuple tuple_of(const Shape& shape) {
  nb::list sizes;
  for (const i64 size : shape) sizes.append(size);
  return nb::tuple(sizes);
}

nb::str name_of(DType dtype) {
  return nb::str(dtype == boolean ? "bool" : to_string(dtype).c_str());
}

}  // namespace espalier::detail::python
