// Writing a run's results.
#pragma once

#include <cstdio>
#include <filesystem>

#include "files.hpp"
#include "options.hpp"
#include "trellis/mesh/dual_grid.hpp"
#include "trellis/mesh/finish.hpp"
#include "trellis/progress.hpp"

namespace trellis {

/// The folder that a run writes to.
class Output {
 public:
  explicit Output(const Options& options) : options_(options) {
    std::filesystem::create_directories(options.out);
  }

  std::string operator()(const std::string& name) {
    return paths_.emplace_back(std::filesystem::path(options_.out) / name);
  }

  void voxels(const std::string& name, const es::SparseTensor& voxels, int resolution) {
    std::printf("%-8s %ld voxels at %d³\n", name.c_str(), long(voxels.rows()), resolution);
    save_voxels((*this)(name + ".ply"), voxels, resolution);
    draw((*this)(name + ".png"), voxels);
  }

  Mesh mesh_of(const DualGrid& surface, int resolution) {
    return timed("meshing", [&] {
      return simplified(repaired(to_triangles(surface), resolution), options_.faces);
    });
  }

  void model(const Mesh& mesh, const es::SparseTensor& material, const glm::dmat4& placement,
             bool blends = false) {
    const Atlas atlas = timed("unwrapping", [&] { return unwrap(mesh, options_.texture_size); });
    timed("baking", [&] {
      save_glb((*this)("model.glb"), mesh, atlas, bake(mesh, atlas, material), placement, blends);
      return true;
    });
    std::printf("model    %zu faces\n", mesh.faces.size());
  }

  template <class Stage>
  std::invoke_result_t<Stage> timed(const std::string& name, const Stage& stage) {
    progress_(name, 0, 1);
    auto result = stage();
    progress_(name, 1, 1);
    return result;
  }

  void list() const {
    for (const std::string& path : paths_) std::printf("wrote    %s\n", path.c_str());
  }

 private:
  const Options& options_;
  ProgressBar progress_;
  std::vector<std::string> paths_;
};

}  // namespace trellis
