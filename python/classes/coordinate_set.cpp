// Python's `CoordinateSet`.
#include "classes/parts.hpp"
#include "espalier/ops/geometry.hpp"
#include "espalier/tensor/maps.hpp"

namespace espalier::detail::python {

void bind_coordinate_set(nb::module_& module) {
  using Set = const CoordinateSet&;
  nb::class_<SetObject> owner(
      module, "CoordinateSet",
      "An immutable set of voxels. It keeps the maps that are built on it, for all its tensors.");
  define(constructor(owner),
         "`coords` is int32 or int64 [N, 4], as (item, x, y, z). It is checked and copied.",
         [](const Tensor& coords, const Declared& declared) {
           return CoordinateSet(coords, declared);
         },
         {"coords", "declared"});
  define(property(owner, "coords"), "A copy of the coordinates.", [](Call& call, Set set) {
    const nb::object coords = call.wrap(call.run([&] { return collapse(set.coords()); }));
    return tensor_in(coords).array(call.library());
  });
  define(property(owner, "rows"), "The number of voxels.", [](Set set) { return set.rows(); });
  define(property(owner, "items"), "The number of items in the batch.",
         [](Set set) { return set.items(); });
  define(property(owner, "grid"), "The declared grid, if any.", [](Set set) { return set.grid(); });
  define(property(owner, "spatial_shape"), "The grid, or else the largest coordinates plus one.",
         [](Set set) { return set.spatial_shape(); });
  define(
      property(owner, "scale"), "A voxel's size, in voxels of the set that this one came from.",
      [](Call&, Set set) {
        const auto [x, y, z] = set.scale();
        return nb::object(nb::make_tuple(x, y, z));
      },
      {"self"}, "tuple[float, float, float]");
  define({owner, "neighbor_map"},
         "The map of `subm_conv`: `sources` [taps, N], with -1 for no row, and the row of each "
         "column.",
         [](Set set, Int3 kernel, Int3 dilation) {
           const auto [sources, rows] = set.neighbor_map(kernel, dilation);
           return Results{{collapse(sources), collapse(rows)}, "NeighborMap", "sources rows"};
         },
         {"self", {"kernel_size", 3}, {"dilation", 1}});
  define({owner, "to"}, "The same set on a device.",
         [](Set set, Device device) { return set.to(device); }, {"self", "device"});
  define({owner, "equals"},
         "Whether both have the same voxels in the same order, and as many items.",
         [](Set set, Set other) { return set == other; }, {"self", "other"});

  // A copy may share the set, since it is immutable. A pickle has only its voxels and its grid.
  owner.def("__deepcopy__", [](nb::handle self, nb::handle) { return nb::borrow(self); });
  owner.def("__reduce__", [](nb::handle self) {
    const nb::object make = nb::module_::import_("functools")
                                .attr("partial")(self.type(), nb::arg("grid") = self.attr("grid"),
                                                 nb::arg("items") = self.attr("items"));
    return nb::make_tuple(make, nb::make_tuple(self.attr("coords")));
  });

  define("set_union", "The voxels of either set, sorted.",
         [](Set a, Set b) { return set_union(a, b); }, {"a", "b"});
  define("set_intersection", "The voxels of both sets, sorted.",
         [](Set a, Set b) { return set_intersection(a, b); }, {"a", "b"});
}

}  // namespace espalier::detail::python
