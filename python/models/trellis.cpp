// The extension module espalier._trellis. It is apart from espalier._native, so that the rest of
// the package does not load the libraries for pictures and meshes.
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"

namespace espalier::models::trellis::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;
using Arrays = std::map<std::string, Array>;
using Noise = std::function<nb::object(std::int64_t tokens, std::int64_t channels)>;

template <class Work>
auto unlocked(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

/// A long run comes back to Python only to report, so that is when it notices Ctrl-C.
Progress interruptible(const std::optional<Progress>& progress) {
  return [&progress](const std::string& stage, int done, int total) {
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (progress) (*progress)(stage, done, total);
  };
}

Arrays to_arrays(const std::map<std::string, Tensor>& tensors) {
  Arrays arrays;
  for (const auto& [name, tensor] : tensors) arrays[name] = to_array(tensor);
  return arrays;
}

std::map<std::string, Tensor> to_tensors(const nb::dict& arrays) {
  std::map<std::string, Tensor> tensors;
  for (const auto [name, array] : arrays) tensors[nb::str(name).c_str()] = to_tensor(array);
  return tensors;
}

std::optional<Array> feats_of(const SparseTensor& x) {
  return x.defined() ? std::optional(to_array(x.feats())) : std::nullopt;
}

/// Takes [N, 3], or [N, 4] with items.
CoordinateSet to_set(nb::handle value) {
  const Tensor coords = to_tensor(value);
  if (coords.ndim() != 2 || coords.shape()[1] != 3) return CoordinateSet(coords);
  return CoordinateSet(
      cat({Dense(zeros({coords.shape()[0], 1}, coords.dtype())), Dense(coords)}, 1));
}

void bind_voxels(nb::module_& module) {
  nb::class_<Voxels>(module, "Voxels", "An object as a dual grid, and possibly a material.")
      .def(
          "__init__",
          [](Voxels* self, nb::handle coords, nb::handle vertices, nb::handle intersected,
             int resolution, nb::handle material, nb::handle quad_lerp,
             std::optional<std::array<double, 3>> centre, std::optional<double> side) {
            const CoordinateSet set = to_set(coords);
            const auto part = [&](nb::handle x) {
              return x.is_none() ? SparseTensor() : SparseTensor(to_tensor(x), set);
            };
            new (self) Voxels{
                {part(vertices), part(intersected), part(quad_lerp)}, part(material), resolution};
            if (centre || side)
              self->frame = {centre.value_or(Frame().centre), side.value_or(Frame().side)};
          },
          "coords"_a, "vertices"_a, "intersected"_a, "resolution"_a, nb::kw_only(),
          "material"_a = nb::none(), "quad_lerp"_a = nb::none(), "centre"_a = nb::none(),
          "side"_a = nb::none())
      .def_prop_ro(
          "coords", [](const Voxels& self) { return to_array(self.surface.vertices.coords()); },
          nb::rv_policy::reference, "int32 [N, 4], as (item, x, y, z), with z up.")
      .def_prop_ro(
          "vertices", [](const Voxels& self) { return to_array(self.surface.vertices.feats()); },
          nb::rv_policy::reference,
          "[N, 3]: a point of the surface, in voxels from its own voxel's lowest corner.")
      .def_prop_ro(
          "intersected",
          [](const Voxels& self) { return to_array(self.surface.intersected.feats()); },
          nb::rv_policy::reference,
          "[N, 3]: whether the surface crosses the voxel's edge along each axis.")
      .def_prop_ro(
          "quad_lerp", [](const Voxels& self) { return feats_of(self.surface.quad_lerp); },
          nb::rv_policy::reference)
      .def_prop_ro(
          "material", [](const Voxels& self) { return feats_of(self.material); },
          nb::rv_policy::reference, "[N, 6]: red, green, blue, metallic, roughness and alpha.")
      .def_ro("resolution", &Voxels::resolution)
      .def_prop_ro("centre", [](const Voxels& self) { return self.frame.value_or(Frame()).centre; })
      .def_prop_ro("side", [](const Voxels& self) { return self.frame.value_or(Frame()).side; });

  module.def(
      "read_voxels",
      [](const Path& path, std::optional<int> resolution) {
        return unlocked([&] { return read_voxels(path, resolution.value_or(0)); });
      },
      "path"_a, "resolution"_a = nb::none(),
      "Reads an object from one of o-voxel's .npz or .vxz files.");
  module.def(
      "write_voxels",
      [](const Path& path, const Voxels& voxels) { unlocked([&] { write_voxels(path, voxels); }); },
      "path"_a, "voxels"_a);
  module.def(
      "read_voxel_file",
      [](const Path& path) {
        const VoxelFile file = unlocked([&] { return read_voxel_file(path); });
        return std::pair{to_array(file.coords), to_arrays(file.attributes)};
      },
      "path"_a, "Returns the coordinates and the attributes, as `o_voxel.io.read` does.");
  module.def(
      "write_voxel_file",
      [](const Path& path, nb::handle coords, const nb::dict& attributes) {
        const VoxelFile file{to_tensor(coords), to_tensors(attributes)};
        unlocked([&] { write_voxel_file(path, file); });
      },
      "path"_a, "coords"_a, "attributes"_a);
}

void bind_meshes(nb::module_& module) {
  nb::class_<SourceMesh>(module, "SourceMesh", "Triangles with y up, and possibly their materials.")
      .def(
          "__init__",
          [](SourceMesh* self, nb::handle vertices, nb::handle faces) {
            new (self) SourceMesh(to_tensor(vertices), to_tensor(faces));
          },
          "vertices"_a, "faces"_a)
      .def_static(
          "read",
          [](const Path& path, bool with_materials) {
            return unlocked([&] { return SourceMesh::read(path, with_materials); });
          },
          "path"_a, "with_materials"_a = true);

  nb::class_<TexturedMesh> textured(module, "TexturedMesh");
  const auto array_of = [&](const char* name, auto member) {
    textured.def_prop_ro(
        name, [member](const TexturedMesh& self) { return to_array(self.*member); },
        nb::rv_policy::reference);
  };
  array_of("vertices", &TexturedMesh::vertices);
  array_of("normals", &TexturedMesh::normals);
  array_of("uv", &TexturedMesh::uv);
  array_of("faces", &TexturedMesh::faces);
  array_of("base_color", &TexturedMesh::base_color);
  array_of("metallic_roughness", &TexturedMesh::metallic_roughness);
  textured
      .def_rw("blends", &TexturedMesh::blends,
              "Whether a viewer should heed the base colour's alpha.")
      .def(
          "save_glb",
          [](const TexturedMesh& self, const Path& path) {
            unlocked([&] { self.save_glb(path); });
          },
          "path"_a);

  module.def("voxelize", &voxelize, "mesh"_a, "resolution"_a,
             nb::call_guard<nb::gil_scoped_release>(),
             "Centres the mesh in a grid, scales it to fill that, and converts it to a dual grid.");
  const MeshOptions usual;
  module.def(
      "to_mesh",
      [](const Voxels& voxels, int faces, int texture_size, bool repair,
         const std::optional<Progress>& progress) {
        return unlocked([&] {
          return to_mesh(voxels, {faces, texture_size, repair, interruptible(progress)});
        });
      },
      "voxels"_a, nb::kw_only(), "faces"_a = usual.faces, "texture_size"_a = usual.texture_size,
      "repair"_a = usual.repair, "progress"_a = nb::none(),
      "Turns the first item's surface into triangles, and bakes its material into textures.");
  module.def(
      "paint",
      [](const SourceMesh& mesh, const Voxels& voxels, int texture_size,
         const std::optional<Progress>& progress) {
        return unlocked([&] {
          return paint(mesh, voxels,
                       {.texture_size = texture_size, .progress = interruptible(progress)});
        });
      },
      "mesh"_a, "voxels"_a, nb::kw_only(), "texture_size"_a = usual.texture_size,
      "progress"_a = nb::none(), "Bakes the voxels' material onto the mesh's own triangles.");
  module.def(
      "preview",
      [](const TexturedMesh& mesh) { return to_array(unlocked([&] { return preview(mesh); })); },
      "mesh"_a, "Draws it from four sides, as uint8 [height, width, 4].");
  module.def(
      "preview",
      [](const Voxels& voxels) { return to_array(unlocked([&] { return preview(voxels); })); },
      "voxels"_a);
}

Condition to_condition(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<nb::dict>(value)) return to_tensors(nb::borrow<nb::dict>(value));
  return to_picture(value);
}

/// Defines a method that takes `Inputs`, and then the fields of `RunOptions` as keywords.
template <class... Inputs, class Run, class... Names>
void define_run(nb::class_<Pipeline>& owner, const char* name, const char* doc, Run run,
                Names... names) {
  const RunOptions usual;
  owner.def(
      name,
      [run](const Pipeline& self, Inputs... inputs, const std::optional<std::string>& type,
            std::uint64_t seed, std::optional<int> steps, std::int64_t max_tokens,
            bool keep_background, bool textured, const std::optional<Path>& resume_folder,
            const std::optional<Noise>& noise, const std::optional<Progress>& progress) {
        RunOptions options{
            type.value_or(""),         seed, steps, max_tokens, keep_background, textured,
            resume_folder.value_or("")};
        options.progress = interruptible(progress);
        if (noise) {
          options.noise = [&](const Shape& shape) {
            const nb::gil_scoped_acquire acquired;
            return to_tensor((*noise)(shape[0], shape[1]));
          };
        }
        return run(self, inputs..., options);
      },
      names..., nb::kw_only(), "type"_a = nb::none(), "seed"_a = usual.seed, "steps"_a = nb::none(),
      "max_tokens"_a = usual.max_tokens, "keep_background"_a = usual.keep_background,
      "textured"_a = usual.textured, "resume_folder"_a = nb::none(), "noise"_a = nb::none(),
      "progress"_a = nb::none(), doc);
}

PipelineOptions pipeline_options(nb::handle device, double memory_gb, bool keep_models) {
  return {device.is_none() ? default_device() : Device(nb::str(device).c_str()), memory_gb,
          keep_models};
}

void bind_pipeline(nb::module_& module) {
  nb::class_<Generated>(module, "Generated")
      .def_ro("voxels", &Generated::voxels)
      .def_ro("coarsened", &Generated::coarsened, "Whether `max_tokens` lowered the resolution.")
      .def_prop_ro(
          "features", [](const Generated& self) { return to_arrays(self.features); },
          nb::rv_policy::reference,
          "The picture's features, which can take its place in another run.")
      .def_prop_ro(
          "cells",
          [](const Generated& self) {
            return self.cells ? std::optional(to_array(self.cells->coords())) : std::nullopt;
          },
          nb::rv_policy::reference,
          "The coarse cells that the surface crosses, if they were sampled.");

  const double usual_memory = PipelineOptions{.device = {}}.memory_gb;
  nb::class_<Pipeline> pipeline(module, "Pipeline",
                                "TRELLIS.2's pipelines. A `picture` is a path, one of Pillow's "
                                "images, uint8 [height, width, 3 or 4], or a dict of features.");
  pipeline
      .def(
          "__init__",
          [](Pipeline* self, const Path& folder, nb::handle device, double memory_gb,
             bool keep_models) {
            new (self) Pipeline(folder, pipeline_options(device, memory_gb, keep_models));
          },
          "folder"_a, nb::kw_only(), "device"_a = nb::none(), "memory_gb"_a = usual_memory,
          "keep_models"_a = false)
      .def_static(
          "seeded",
          [](const Path& configs, nb::handle device, double memory_gb, bool keep_models) {
            return Pipeline::seeded(configs, pipeline_options(device, memory_gb, keep_models));
          },
          "configs"_a, nb::kw_only(), "device"_a = nb::none(), "memory_gb"_a = usual_memory,
          "keep_models"_a = false,
          "Draws random weights, so the results are noise. `configs` is 'small', 'full' or a "
          "folder.");

  define_run<nb::handle>(
      pipeline, "image_to_3d", "Makes an object from a picture.",
      [](const Pipeline& self, nb::handle picture, const RunOptions& options) {
        const Condition condition = to_condition(picture);
        return unlocked([&] { return self.image_to_3d(condition, options); });
      },
      "picture"_a.none());
  define_run<nb::handle, nb::handle>(
      pipeline, "shape", "Makes an object on given coarse cells, [N, 3 or 4].",
      [](const Pipeline& self, nb::handle cells, nb::handle picture, const RunOptions& options) {
        const CoordinateSet set = to_set(cells);
        const Condition condition = to_condition(picture);
        return unlocked([&] { return self.shape(set, condition, options); });
      },
      "cells"_a, "picture"_a.none());
  define_run<const SourceMesh&, nb::handle, const Voxels*>(
      pipeline, "texture",
      "Makes a material for a mesh. `grid` has the mesh's dual grid, if you have it already.",
      [](const Pipeline& self, const SourceMesh& mesh, nb::handle picture, const Voxels* grid,
         const RunOptions& options) {
        const Condition condition = to_condition(picture);
        return unlocked([&] {
          return self.texture(mesh, condition, options,
                              grid != nullptr ? grid->surface : DualGrid());
        });
      },
      "mesh"_a, "picture"_a.none(), "grid"_a.none() = nb::none());
}

/// Raises the package's own exceptions, which the other module defines.
void translate(const std::exception_ptr& thrown, void*) {
  const auto raise = [](const char* type, const Error& error) {
    const nb::object text = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(nb::module_::import_("espalier").attr(type).ptr(), text.ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const OutOfMemoryError& error) {
    raise("OutOfMemoryError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

}  // namespace
}  // namespace espalier::models::trellis::python

NB_MODULE(_trellis, module) {
  using namespace espalier::models::trellis::python;
  nb::register_exception_translator(translate);
  bind_voxels(module);
  bind_meshes(module);
  bind_pipeline(module);
}
