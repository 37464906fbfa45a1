// Where the Python interface follows PyTorch's.
#include <algorithm>

#include "calls/convert.hpp"
#include "calls/function.hpp"

namespace espalier::detail::python {
namespace {

struct Renaming {
  /// The start of the ops' names.
  std::string_view op, from, to;
};

/// The first entry that fits counts, so those for all ops come last.
constexpr Renaming kRenamings[] = {
    {"adaptive_avg_pool", "size", "output_size"},
    {"arange", "stop", "end"},
    {"chunk", "pieces", "chunks"},
    {"flip", "dims", "dims"},
    {"full_like", "value", "fill_value"},
    {"full", "value", "fill_value"},
    {"group_norm", "groups", "num_groups"},
    {"matmul", "a", "input"},
    {"matmul", "b", "other"},
    {"one_hot", "labels", "tensor"},
    {"pad", "sizes", "pad"},
    {"permute", "order", "dims"},
    {"pixel_shuffle", "factor", "upscale_factor"},
    {"pixel_unshuffle", "factor", "downscale_factor"},
    {"pow", "y", "exponent"},
    {"reshape", "shape", "shape"},
    {"searchsorted", "sorted", "sorted_sequence"},
    {"searchsorted", "values", "input"},
    {"sigmoid_focal_loss", "input", "inputs"},
    {"sigmoid_focal_loss", "target", "targets"},
    {"split", "sizes", "split_size_or_sections"},
    {"vector_norm", "p", "ord"},
    {"", "x", "input"},
    {"", "y", "other"},
    {"", "dims", "dim"},
    {"", "gain", "weight"},
    {"", "kernel", "kernel_size"},
    {"", "parts", "tensors"},
    {"", "shape", "size"},
};

}  // namespace

void adopt_torch_names(std::string_view op, std::vector<Parameter>& parameters) {
  for (Parameter& parameter : parameters) {
    const auto* found = std::ranges::find_if(kRenamings, [&](const Renaming& renaming) {
      return op.starts_with(renaming.op) && renaming.from == parameter.name;
    });
    if (found != std::end(kRenamings))
      parameter.alias = std::exchange(parameter.name, std::string(found->to));
    parameter.spreads =
        parameter.name == "dims" || parameter.name == "shape" || parameter.alias == "shape";
  }
  // These are always true here, so they are accepted and not read.
  if (op == "sort" || op == "argsort" || op == "topk") {
    parameters.push_back({.name = op == "topk" ? "sorted" : "stable",
                          .annotation = "bool",
                          .accepts = &Convert<bool>::accepts,
                          .default_value = nb::bool_(true),
                          .keyword_only = op != "topk"});
  }
}

bool autocasts(std::string_view op) {
  return op == "linear" || op == "matmul" || op.ends_with("attention") || op.ends_with("conv") ||
         op.starts_with("conv");
}

}  // namespace espalier::detail::python
