// A kernel's arguments: their declarations in its text, and how a launch finds their values.
//
// A kernel takes one struct, `Args`. Each member has an `ArgumentKind`, which is a constant that
// any file can define. The kind gives the member's type and a function that computes its value.
// That function gets every device address from `Launch::reads` or `Launch::writes`, so the launch
// also ends up with the list of its buffers.
#pragma once

#include <cstring>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "ir/program.hpp"

namespace espalier::detail::codegen {

using namespace ir;

/// Split-K for one launch: how many blocks share each tile, and the memory in which they meet.
struct KSplits {
  i64 count = 1;
  BufferPtr partials, arrivals;
};

/// The run that an argument's value is taken from.
class Launch {
 public:
  virtual const Buffer& input(int step) = 0;
  /// Allocates the step's buffer on first use.
  virtual const Buffer& output(int step) = 0;
  /// The weight of the GEMM `step`, in the kernel's packing of that number.
  virtual const Buffer& packed_weight(int step, int packing) = 0;
  /// Whether the kernel's outputs are so large that this step's should be written past the CPU's
  /// caches.
  virtual bool bypasses_cache(int step) = 0;
  virtual const KSplits& k_splits() const = 0;
  /// Gives a launch that splits its sums by a rule of its own the memory for that.
  virtual const KSplits& own_splits(i64 partials, i64 arrivals) = 0;

  /// These list a buffer as used by the kernel, and return its address. Null gives null.
  const void* reads(const Buffer* buffer) { return use(buffer, false); }
  void* writes(const Buffer* buffer) { return use(buffer, true); }

 protected:
  ~Launch() = default;

 private:
  virtual void* use(const Buffer* buffer, bool written) = 0;
};

struct ArgumentKind;

/// One argument, as a place in any program that has the kernel's key.
struct Binding {
  const ArgumentKind* kind;
  int step;
  /// Which of several it is, such as the dimension of an affine relation.
  int index = 0;
  /// Its place in `Args`, in bytes.
  std::size_t offset = 0;
};

struct ArgumentKind {
  /// Steps that use the same relation share the arguments that describe it.
  enum class Of : std::uint8_t { node, relation };

  /// `get(launch, node, binding)` returns the value, which may be any trivially copyable type.
  template <class Get>
  constexpr ArgumentKind(std::string_view its_name, std::string_view its_type, Get,
                         Of its_owner = Of::node)
      : name(its_name), type(its_type), owner(its_owner) {
    using T = std::invoke_result_t<Get, Launch&, const Node&, const Binding&>;
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % 8 == 0);
    bytes = sizeof(T);
    alignment = alignof(T);
    bind = [](Launch& launch, const Node& node, const Binding& binding, std::byte* arguments) {
      const T value = Get()(launch, node, binding);
      std::memcpy(arguments + binding.offset, &value, sizeof value);
    };
  }

  std::string_view name;
  /// As the kernel declares it. `{dtype}` stands for the node's type in memory, and `{compute}` for
  /// the type that a Map computes in.
  std::string_view type;
  Of owner;
  std::size_t bytes = 0, alignment = 0;
  void (*bind)(Launch&, const Node&, const Binding&, std::byte* arguments) = nullptr;
};

/// A kind whose value is its binding's `index`.
constexpr ArgumentKind constant_argument(std::string_view name) {
  return {name, "alignas(8) int",
          [](Launch&, const Node&, const Binding& at) { return i64{at.index}; }};
}

/// The kinds that hooks use. A kernel template defines any others that it needs.
namespace args {

extern const ArgumentKind input, output, bypass;
/// Operand `index` of a Map, where that is a number.
extern const ArgumentKind scalar;
/// The number `index` itself.
extern const ArgumentKind extent;
/// A GEMM's weight, in the kernel's packing number `index`.
extern const ArgumentKind weight;
/// The parts of the step's relation. `length` is that of `sources`.
extern const ArgumentKind sources, length, offsets, order, picks, pitch, taps, offset;
/// The window of a relation over a dense grid.
extern const ArgumentKind grid;
/// The parts of dimension `index` of an affine relation. `reciprocal` is that of `size`.
extern const ArgumentKind size, reciprocal, stride, first, last;

}  // namespace args

/// A dtype's name in kernels.
std::string type_name(DType dtype);

class Arguments {
 public:
  explicit Arguments(const Program& program) : program_(program) {}

  /// Returns the expression that reads the argument, and adds the argument on its first use.
  std::string use(const ArgumentKind& kind, int step, int index = 0);
  /// Likewise if `wanted`, and otherwise returns `otherwise`.
  std::string use_if(bool wanted, const ArgumentKind& kind, int step,
                     std::string_view otherwise = "nullptr");

  /// The number as text, or if it is `open`, an argument that has it.
  std::string number(i64 value, bool open);

  /// The definition of `struct Args`. Its first member, `rows`, has no binding.
  std::string definition() const;
  const std::vector<Binding>& bindings() const { return bindings_; }
  std::size_t bytes() const;

 private:
  const Program& program_;
  std::vector<Binding> bindings_;
  std::string members_;
  std::size_t end_ = sizeof(i64), alignment_ = alignof(i64);
  std::map<std::tuple<const ArgumentKind*, int, int>, std::string> names_;
  std::map<std::string_view, int> used_;
};

}  // namespace espalier::detail::codegen
