#include "codegen/arguments.hpp"

#include "codegen/format.hpp"
#include "kernels/grid.hpp"

namespace espalier::detail::codegen {
namespace {

template <BufferPtr Tables::*Table>
constexpr ArgumentKind table_argument(std::string_view name) {
  const auto get = [](Launch& launch, const Node& node, const Binding&) {
    return launch.reads((node.relation()->tables().*Table).get());
  };
  return {name, "const int*", get, ArgumentKind::Of::relation};
}

/// `Get` takes the relation and the binding's index.
template <class Get>
constexpr ArgumentKind relation_argument(std::string_view name, Get) {
  const auto get = [](Launch&, const Node& node, const Binding& binding) {
    return static_cast<i64>(Get()(*node.relation(), binding.index));
  };
  return {name, "i64", get, ArgumentKind::Of::relation};
}

/// An empty axis has no rows to map, but kernels divide by its size under a false guard.
i64 divisor_of(const Relation& rows, int dim) {
  return std::max<i64>(rows.affine.dims[dim].size, 1);
}

}  // namespace

namespace args {

constexpr ArgumentKind input{"in", "const {dtype}*",
                             [](Launch& launch, const Node&, const Binding& at) {
                               return launch.reads(&launch.input(at.step));
                             }};
constexpr ArgumentKind output{"out", "{dtype}*",
                              [](Launch& launch, const Node&, const Binding& at) {
                                return launch.writes(&launch.output(at.step));
                              }};
constexpr ArgumentKind bypass{"bypass", "i64", [](Launch& launch, const Node&, const Binding& at) {
                                return i64{launch.bypasses_cache(at.step)};
                              }};
constexpr ArgumentKind scalar{
    "s", "alignas(8) {compute}",
    [](Launch&, const Node& node, const Binding& at) { return node.as<Map>()->scalars[at.index]; }};
constexpr ArgumentKind extent = constant_argument("extent");
constexpr ArgumentKind weight{"weight", "const void*",
                              [](Launch& launch, const Node&, const Binding& at) {
                                return launch.reads(&launch.packed_weight(at.step, at.index));
                              }};

constexpr ArgumentKind sources = table_argument<&Tables::sources>("sources");
constexpr ArgumentKind offsets = table_argument<&Tables::offsets>("offsets");
constexpr ArgumentKind order = table_argument<&Tables::order>("order");
constexpr ArgumentKind picks = table_argument<&Tables::picks>("picks");
constexpr ArgumentKind length = relation_argument("length", [](const Relation& rows, int) {
  return rows.tables().sources ? rows.tables().sources->bytes / sizeof(int) : 0;
});
constexpr ArgumentKind grid{
    "grid", "Grid",
    [](Launch&, const Node& node, const Binding&) {
      kernels::Grid window{};
      std::ranges::transform(
          node.relation()->grid.axes, window.axes,
          [](const GridWindow::Axis& axis) { return std::bit_cast<kernels::Grid::Axis>(axis); });
      return window;
    },
    ArgumentKind::Of::relation};
constexpr ArgumentKind pitch =
    relation_argument("pitch", [](const Relation& rows, int) { return rows.pitch; });
constexpr ArgumentKind taps =
    relation_argument("taps", [](const Relation& rows, int) { return rows.taps; });
constexpr ArgumentKind offset =
    relation_argument("offset", [](const Relation& rows, int) { return rows.affine.offset; });
constexpr ArgumentKind size =
    relation_argument("size", [](const Relation& rows, int dim) { return divisor_of(rows, dim); });
constexpr ArgumentKind reciprocal = relation_argument(
    "reciprocal", [](const Relation& rows, int dim) { return ~u64{0} / divisor_of(rows, dim); });
constexpr ArgumentKind stride = relation_argument(
    "stride", [](const Relation& rows, int dim) { return rows.affine.dims[dim].stride; });
constexpr ArgumentKind first = relation_argument(
    "first", [](const Relation& rows, int dim) { return rows.affine.dims[dim].first; });
constexpr ArgumentKind last = relation_argument(
    "last", [](const Relation& rows, int dim) { return rows.affine.dims[dim].last; });

}  // namespace args

std::string type_name(DType dtype) {
  constexpr std::array kNames{"bool8", "u8", "i8", "int", "i64", "f16", "bf16", "float"};
  return kNames[static_cast<int>(dtype)];
}

std::string Arguments::use(const ArgumentKind& kind, int step, int index) {
  if (kind.owner == ArgumentKind::Of::relation) step = program_.steps[step].relation;
  std::string& name = names_[{&kind, step, index}];
  if (name.empty()) {
    name = format("{}{}", kind.name, used_[kind.name]++);
    const std::size_t offset = round_up(end_, kind.alignment);
    bindings_.push_back({&kind, step, index, offset});
    end_ = offset + kind.bytes;
    alignment_ = std::max(alignment_, kind.alignment);

    const Node& node = program_.node(step);
    const DType compute = node.as<Map>() != nullptr ? node.as<Map>()->compute : node.dtype;
    const std::string type = format(fmt::runtime(kind.type), "dtype"_a = type_name(node.dtype),
                                    "compute"_a = type_name(compute));
    members_ += format("  {} {};\n", type, name);
  }
  return "a." + name;
}

std::string Arguments::use_if(bool wanted, const ArgumentKind& kind, int step,
                              std::string_view otherwise) {
  return wanted ? use(kind, step) : std::string(otherwise);
}

std::string Arguments::number(i64 value, bool open) {
  return open ? use(args::extent, 0, int(value)) : std::to_string(value);
}

std::size_t Arguments::bytes() const { return round_up(end_, alignment_); }

std::string Arguments::definition() const {
  return format("struct Args {{\n  i64 rows;\n{members}}};\n", "members"_a = members_);
}

}  // namespace espalier::detail::codegen
