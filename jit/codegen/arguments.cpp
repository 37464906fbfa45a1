#include "codegen/arguments.hpp"

#include "codegen/attention.hpp"
#include "core/text.hpp"

namespace espalier::detail::codegen {

using Part = Binding::Part;

u64 node_argument(const Node& node, const Binding& binding) {
  if (binding.part == Part::scalar) return node.as<Map>()->scalars[binding.index];
  if (binding.part == Part::zero) return node.as<GatherGemm>()->source_zero;
  if (binding.part == Part::sequences) return sequences_argument(*node.as<Attend>(), binding.index);
  if (binding.part == Part::count) return node.as<WeightGrad>()->count;
  const Relation& rows = *node.relation();
  const std::vector<Dim>& dims = rows.affine.dims;
  switch (binding.part) {
    case Part::sources: return address(data_of<void>(rows.tables().sources));
    case Part::length:
      return rows.tables().sources ? rows.tables().sources->bytes / sizeof(int) : 0;
    case Part::offsets: return address(data_of<void>(rows.tables().offsets));
    case Part::order: return address(data_of<void>(rows.tables().order));
    case Part::picks: return address(data_of<void>(rows.tables().picks));
    case Part::pitch: return rows.pitch;
    case Part::taps: return rows.taps;
    case Part::offset: return rows.affine.offset;
    // An empty axis has no rows to map, but kernels divide by its size under a false guard.
    case Part::size: return std::max<i64>(dims[binding.index].size, 1);
    case Part::reciprocal: return ~u64{0} / std::max<i64>(dims[binding.index].size, 1);
    case Part::stride: return dims[binding.index].stride;
    case Part::first: return dims[binding.index].first;
    default: return dims[binding.index].last;
  }
}

std::string type_name(DType dtype) {
  constexpr std::array kNames{"bool8", "u8", "i8", "int", "i64", "f16", "bf16", "float"};
  return kNames[static_cast<int>(dtype)];
}

std::string Arguments::use(Binding binding) {
  constexpr std::array kStems{"in",       "out",     "s",          "weight", "partials", "arrivals",
                              "k_splits", "zero",    "sequences",  "count",  "bypass",   "sources",
                              "length",   "offsets", "order",      "picks",  "pitch",    "taps",
                              "offset",   "size",    "reciprocal", "stride", "first",    "last"};
  if (binding.part >= Part::sources) binding.step = program_.steps[binding.step].relation;
  std::string& name = names_[binding];
  if (name.empty()) {
    name = str(kStems[static_cast<int>(binding.part)], used_[binding.part]++);
    bindings_.push_back(binding);
  }
  return "a." + name;
}

std::string Arguments::type_of(const Binding& binding) const {
  const Node& node = program_.node(binding.step);
  switch (binding.part) {
    case Part::input: return str("const ", type_name(node.dtype), "*");
    case Part::output: return str(type_name(node.dtype), "*");
    case Part::scalar: return str("alignas(8) ", type_name(node.as<Map>()->compute));
    case Part::weight: return "const void*";
    case Part::partials: return "void*";
    case Part::arrivals: return "u32*";
    case Part::sources:
    case Part::offsets:
    case Part::picks:
    case Part::order: return "const int*";
    default: return "i64";
  }
}

std::string Arguments::definition() const {
  std::string text = "struct Args {\n  i64 rows;\n";
  for (const Binding& binding : bindings_) {
    text += str("  ", type_of(binding), " ", names_.at(binding), ";\n");
  }
  return text + "};\n";
}

}  // namespace espalier::detail::codegen
