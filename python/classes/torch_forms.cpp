// Further signatures of ops: those that PyTorch has, and the short ones that C++ has as overloads.
#include "classes/parts.hpp"
#include "espalier/espalier.hpp"
#include "ir/node.hpp"
#include "nn/batch_norm.hpp"

namespace espalier::detail::python {
namespace {

using X = const AnyOperand&;
using DenseX = const OperandOf<Takes::dense>&;
using SparseX = const OperandOf<Takes::sparse>&;

/// The elements of `x` at `places` along an axis. They get the whole gradient, where a reduction
/// would share it among ties. `gather` would have to evaluate the places at once.
TermPtr elements_along(const Lazy<Tensor>& x, int dim, const TermPtr& places, const Shape& shape) {
  const Shape line = Shape(std::vector<i64>(x.ndim(), 1)).with(dim, x.shape()[dim]);
  const Lazy<Tensor> is_chosen = arange(x.shape()[dim], x.device()).reshape(line) ==
                                 Lazy<Tensor>(places).reshape(x.shape().with(dim, 1));
  return collapse(sum(where(is_chosen, x, 0), dim).to(x.dtype()).reshape(shape));
}

template <Reduction Op>
void define_extreme(const char* name, const char* reduction_name) {
  constexpr bool kMax = Op == Reduction::max;
  define(name, "Of two tensors it is elementwise.",
         [](X x, X y) {
           std::array operands{x.arg(), y.arg()};
           return apply_elementwise(kMax ? scalar_ops::maximum : scalar_ops::minimum, operands);
         },
         {"x", "y"});
  define(name,
         "Along one axis of a dense tensor it gives the values and their indices, as in PyTorch.",
         [](DenseX x, int dim, bool keepdim) {
           const Type& type = x.term->type;
           const RulePtr places =
               kMax ? rules::argmax(type, dim, keepdim) : rules::argmin(type, dim, keepdim);
           const TermPtr indices = applied(places, x);
           return Results{
               {ir::is_tracked(x.term->value)
                    ? elements_along(Lazy<Tensor>(x.term), dim, indices, indices->type.shape)
                    : applied(rules::reduce(type, Op, dim, keepdim), x),
                indices},
               "Sorted",
               "values indices"};
         },
         {"x", "dim", {"keepdim", false}});
  define(
      reduction_name,
      kMax ? "Returns the largest values along `dims`, or of all elements, without their indices."
           : "Returns the smallest values along `dims`, or of all elements, without their indices.",
      [](X x, const Dims& dims, bool keepdim) {
        return applied(rules::reduce(x, Op, dims, keepdim), x);
      },
      {"x", {"dims", nb::none()}, {"keepdim", false}}, "Tensor");
}

template <Join How>
TermPtr joined(const std::vector<TermPtr>& parts, int dim) {
  std::vector<Arg> operands;
  operands.reserve(parts.size());
  for (const TermPtr& part : parts) operands.emplace_back(part->type, part->value);
  const auto is_sparse = [](const TermPtr& part) { return kind_of(part->type) == Kind::sparse; };
  return join_terms(How, operands, dim, std::ranges::all_of(parts, is_sparse));
}

void check_last_axis(std::string_view op, X x, const Dims& shape) {
  const Shape& own = x.term->type.shape;
  if (own.rank() == 0 || shape.values() != std::vector{own[-1]})
    fail(op, "it normalises the last axis of ", own, ", but normalized_shape is [",
         join(shape.values()), "]");
}

void define_batch_norm() {
  using Dense = const Lazy<Tensor>&;
  define("_batch_moments", "The mean and the variance of each channel.",
         [](Dense x) {
           const auto [centre, variance] = batch_moments(x);
           return Results{{collapse(centre), collapse(variance)}};
         },
         {"x"});
  define(
      "_batch_normalized", "Normalises each channel by these moments.",
      [](Dense x, Dense centre, Dense variance, const std::optional<Lazy<Tensor>>& weight,
         const std::optional<Lazy<Tensor>>& bias, float eps) {
        return batch_normalized(x, centre, variance, weight.value_or(Lazy<Tensor>()),
                                bias.value_or(Lazy<Tensor>()), eps);
      },
      {"x", "mean", "variance", "weight", "bias", "eps"}, "Tensor");
}

}  // namespace

void define_torch_forms() {
  define_extreme<Reduction::max>("max", "amax");
  define_extreme<Reduction::min>("min", "amin");
  define("split", "Pieces of this size. The last may be shorter.",
         [](X x, i64 size, int dim) {
           const Shape shape = shape_of(x.term->type, false);
           if (size < 1) fail("split", "the size must be positive, but is ", size);
           std::vector<i64> sizes(std::size_t(shape[dim] / size), size);
           if (shape[dim] % size != 0 || sizes.empty()) sizes.push_back(shape[dim] % size);
           return Results{split(x.arg(), sizes, dim)};
         },
         {"x", "sizes", {"dim", 0}});
  define("unique",
         "The distinct elements in ascending order; if asked, with the map back and their counts. "
         "Each NaN is distinct.",
         [](Call& call, const Tensor& x, bool, bool with_inverse, bool with_counts) {
           const Unique found = call.run([&] { return espalier::unique(x); });
           Results results{{collapse(found.values)}};
           if (with_inverse) results.terms.push_back(collapse(found.inverse));
           if (with_counts) results.terms.push_back(collapse(found.counts));
           return results.terms.size() == 1 ? call.wrap(results.terms[0])
                                            : Convert<Results>::to(results, call);
         },
         {"x", {"sorted", true}, {"return_inverse", false}, {"return_counts", false}});
}

void define_short_forms() {
  define(
      "cat",
      "Joins tensors. Along axis 0 items are appended; along any other, the rows must be the same.",
      &joined<Join::cat>, {"parts", {"dim", 0}});
  define("stack", "Joins tensors along a new axis, which becomes axis `dim`.", &joined<Join::stack>,
         {"parts", {"dim", 0}});
  define(
      "to_padded",
      "Gives [items, length, channels…], padded with zeros, and the boolean [items, length] that "
      "is true of the real rows.",
      [](const Lazy<VarLenTensor>& x, std::optional<i64> length) {
        const auto [values, mask] = espalier::to_padded(x, length);
        return Results{{collapse(values), collapse(mask)}};
      },
      {"x", {"length", nb::none()}}, "tuple[Tensor, Tensor]");
  define(
      "from_dense", "Without a mask: the voxels at which any channel is not zero.",
      [](const Lazy<Tensor>& x, Channels channels) {
        return collapse(espalier::from_dense(x, channels));
      },
      {"tensor", {"channels", nb::str("last")}}, "SparseTensor");
  define(
      "arange", "From 0.", [](i64 stop, Device device) { return espalier::arange(stop, device); },
      {"stop", {"device", nb::none()}}, "Tensor");
  define(
      "max_pool", "With the kernel as the stride.",
      [](SparseX x, Int3 kernel) { return applied(rules::max_pool(x, kernel, kernel, 0, 1), x); },
      {"x", "kernel"}, "SparseTensor");
  define(
      "avg_pool", "With the kernel as the stride.",
      [](SparseX x, Int3 kernel) { return applied(rules::avg_pool(x, kernel, kernel, 0, 1), x); },
      {"x", "kernel"}, "SparseTensor");
  define(
      "window_attention", "With the same windows for queries and keys.",
      [](SparseX q, SparseX k, SparseX v, Int3 size, Int3 shift, const AttentionOptions& options) {
        return applied(rules::window_attention(q, k, v, {size, shift}, {size, shift}, options), q,
                       k, v);
      },
      {"q", "k", "v", "size", {"shift", 0}, "options"}, "SparseTensor");
  define(
      "index_select", "PyTorch's form, along any axis of a dense tensor.",
      [](const Lazy<Tensor>& x, int dim, const Tensor& index) {
        if (index.ndim() != 1)
          fail("index_select", "the index must have one axis, but its shape is ", index.shape());
        return collapse(espalier::transpose(
            espalier::index_select(espalier::transpose(x, 0, dim), index), 0, dim));
      },
      {"x", "dim", "index"}, "Tensor");
  define("layer_norm", "PyTorch's form. `normalized_shape` is the size of the last axis.",
         [](X x, const Dims& shape, const Optional& gain, const Optional& bias, float eps) {
           check_last_axis("layer_norm", x, shape);
           return applied(rules::layer_norm(x, type_of(gain), type_of(bias), eps), x, gain, bias);
         },
         {"x", "normalized_shape", {"gain", nb::none()}, {"bias", nb::none()}, {"eps", 1e-5}});
  define("rms_norm", "PyTorch's form. `normalized_shape` is the size of the last axis.",
         [](X x, const Dims& shape, const Optional& gain, float eps) {
           check_last_axis("rms_norm", x, shape);
           return applied(rules::rms_norm(x, type_of(gain), eps), x, gain);
         },
         {"x", "normalized_shape", {"gain", nb::none()}, {"eps", 1e-6}});
  define(
      "import_weight",
      "Rearranges another library's convolution weight to [Co, Kx, Ky, Kz, Ci / groups].",
      [](const Tensor& weight, WeightLayout layout, const ImportWeightOptions& options) {
        return import_weight(weight, layout, options);
      },
      {"weight", "layout", "options"}, "Tensor");
  define_batch_norm();
}

}  // namespace espalier::detail::python
