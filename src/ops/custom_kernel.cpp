#include "espalier/ops/custom_kernel.hpp"

#include <algorithm>
#include <bit>
#include <cctype>

#include "autograd/tape/grad_fns.hpp"
#include "autograd/tape/replay.hpp"
#include "codegen/arguments.hpp"
#include "core/text.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"
#include "runtime/timed.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace detail {
namespace {

/// The arguments of one launch, as 64-bit words, with their types.
class UserArguments {
 public:
  explicit UserArguments(i64 blocks) : words_{u64(blocks)} {}

  void add(const BufferPtr& buffer, const Type& type, bool output) {
    add(output ? 'o' : 'i', type.dtype, address(buffer->data));
    buffers_.push_back(buffer);
    uses_.push_back({buffer->data, output});
    bytes_ += type.shape.numel() * size_of(type.dtype);
  }
  void add(float number) { add('s', float32, std::bit_cast<std::uint32_t>(number)); }
  void add(i64 number) { add('s', int64, number); }

  const std::vector<u64>& words() const { return words_; }
  BufferUses uses() const { return uses_; }
  std::size_t bytes() const { return bytes_; }
  /// Two characters for each argument: its use (input, output or scalar) and its dtype.
  const std::string& signature() const { return signature_; }

  /// Generates the source of `struct Args`, whose `call` passes its members to `function`.
  std::string definition(const std::string& function) const {
    std::string members, names;
    for (std::size_t i = 0; 2 * i < signature_.size(); ++i) {
      const char use = signature_[2 * i];
      members += str(use == 's'   ? "  alignas(8) "
                     : use == 'i' ? "  const "
                                  : "  ",
                     codegen::type_name(DType(signature_[2 * i + 1])), use == 's' ? " a" : "* a", i,
                     ";\n");
      names += str(", a", i);
    }
    return str("struct Args {\n  i64 blocks;\n", members,
               "  ES_FN void call(Place at) const { user::", function, "(at", names, "); }\n};\n");
  }

 private:
  void add(char use, DType dtype, u64 word) {
    signature_ += {use, char(dtype)};
    words_.push_back(word);
  }

  std::vector<u64> words_;
  std::string signature_;
  std::vector<BufferPtr> buffers_;
  std::vector<BufferUse> uses_;
  std::size_t bytes_ = 0;
};

BufferPtr new_output(Device device, const KernelOutput& output) {
  const i64 words = ceil_div(output.shape.numel() * i64(size_of(output.dtype)), 4);
  return output.zeroed ? runtime::filled(device, words, 0) : runtime::allocate<int>(device, words);
}

}  // namespace

struct UserKernel {
  std::string name;
  KernelCode code;
  Memo<std::pair<int, std::string>, backend::KernelPtr> loaded = {};

  Device device_of(const std::vector<KernelInput>& inputs) const {
    std::optional<Device> device;
    for (const KernelInput& input : inputs) {
      if (!input.term_) continue;
      const Device here = input.term_->type.device;
      if (device && here != *device)
        fail(name, "the inputs must be on one device, but are on ", *device, " and ", here);
      device = here;
    }
    if (!device) fail(name, "one input at least must be a tensor, which gives the device");
    return *device;
  }

  void check(const KernelGrid& grid, Device device) const {
    constexpr int kMostThreads = 1024;
    if ((device.is_cpu() ? code.cpu : code.cuda).empty())
      fail(name, "the inputs are on ", device, ", for which the kernel has no code");
    if (grid.blocks < 0) fail(name, "the number of blocks, ", grid.blocks, ", is negative");
    if (grid.threads < 1 || grid.threads > kMostThreads)
      fail(name, "a block has from 1 to ", kMostThreads, " threads, not ", grid.threads);
    const std::size_t most =
        device.is_cpu() ? 1 << 30 : runtime::backend(device).target().shared_bytes;
    if (grid.shared_bytes > most) {
      fail(name, "a block on ", device, " has at most ", most, " shared bytes, not ",
           grid.shared_bytes);
    }
  }

  /// Evaluates the inputs together, so that common subexpressions are computed once.
  static void add_inputs(const std::vector<KernelInput>& inputs, UserArguments& arguments) {
    std::vector<Arg> operands;
    for (const KernelInput& input : inputs) {
      if (input.term_) operands.emplace_back(input.term_->type, ir::untracked(input.term_->value));
    }
    std::vector<TermPtr> terms(operands.size());
    evaluate(operands.data(), terms.data(), terms.size());
    auto next = terms.begin();
    for (const KernelInput& input : inputs) {
      if (input.term_) {
        const Term& term = **next++;
        const DType dtype = term.type.dtype;
        const BufferPtr buffer = Replay::read(buffer_of(term), dtype);
        arguments.add(
            runtime::is_aligned(*buffer, dtype) ? buffer : runtime::copy_of(*buffer, dtype),
            term.type, false);
      } else if (input.real_) {
        arguments.add(static_cast<float>(input.number_.real));
      } else {
        arguments.add(input.number_.integer);
      }
    }
  }

  /// If an input requires a gradient, makes a backward pass through this output throw, instead of
  /// losing the gradient silently.
  Tensor result(const std::vector<KernelInput>& inputs, const Tensor& stored) const {
    const auto tracked = [](const KernelInput& x) {
      return x.term_ && ir::is_tracked(x.term_->value);
    };
    if (!is_floating(stored.dtype()) || std::ranges::none_of(inputs, tracked)) return stored;
    const Term& term = Access::term(stored);
    const std::string reason =
        str(name, " has no derivative: give it one by with_backward, or detach its result");
    return Tensor(make_term(term.type, without_derivative(term.value, reason)));
  }

  const backend::Kernel& kernel_for(Device device, const UserArguments& arguments) const {
    return *loaded.get({device.index(), arguments.signature()}, [&] {
      // `#line` makes the compiler's messages use the line numbers of the user's code.
      const std::string text =
          str("namespace user {\n#line 1 \"", name, "\"\n", device.is_cpu() ? code.cpu : code.cuda,
              "\n#line 1 \"launch of ", name, "\"\n}  // namespace user\n\n",
              arguments.definition(name), "\nES_CUSTOM_KERNEL(es_", name, ")\n");
      return runtime::backend(device).kernel(
          {"es_" + name, device.is_cpu() ? "kernels/cpu/custom.hpp" : "kernels/cuda/custom.cuh",
           text});
    });
  }
};

}  // namespace detail

CustomKernel::CustomKernel(const std::string& name, const KernelCode& code)
    : kernel_(new detail::UserKernel{name, code}) {
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  if (name.empty() || std::isdigit(name[0] & 0xff) != 0 || !std::ranges::all_of(name, is_letter))
    detail::fail("CustomKernel", "the name '", name, "' must be a C++ identifier");
  if (code.cpu.empty() && code.cuda.empty())
    detail::fail("CustomKernel", "the code of ", name, " is empty");
}

std::vector<Tensor> CustomKernel::operator()(const KernelGrid& grid,
                                             const std::vector<KernelInput>& inputs,
                                             const std::vector<KernelOutput>& outputs) const {
  const Device device = kernel_->device_of(inputs);
  kernel_->check(grid, device);
  detail::UserArguments arguments(grid.blocks);
  detail::UserKernel::add_inputs(inputs, arguments);
  std::vector<Tensor> results;
  for (const KernelOutput& output : outputs) {
    const detail::BufferPtr buffer = detail::new_output(device, output);
    arguments.add(buffer, {.shape = output.shape, .dtype = output.dtype}, true);
    results.push_back(kernel_->result(inputs, stored_tensor(buffer, output.shape, output.dtype)));
  }
  const detail::backend::Kernel& kernel = kernel_->kernel_for(device, arguments);
  if (grid.blocks == 0) return results;
  const detail::runtime::Timed timed(device, kernel_->name, arguments.bytes());
  kernel.launch(arguments.words().data(), arguments.uses(), grid.blocks,
                {.threads = grid.threads, .scratch_bytes = grid.shared_bytes});
  return results;
}

}  // namespace espalier
