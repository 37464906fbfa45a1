// Files, and memory that is shared with others. See released.cpp.
#pragma once

#include "operands.hpp"

inline void files(const Text& path) {
  es::save_npy(path, es::load_npy(path));
  es::save_safetensors(path, es::Safetensors{.tensors = {{"name", t}}, .metadata = {{"a", "b"}}});
  are<es::Safetensors>(es::load_safetensors(path), es::load_safetensors(path, device),
                       es::map_safetensors(path), es::map_checkpoint(path));
  are<es::Tensor>(es::load_npy(path, device), es::Safetensors().at("name"));
  are<es::PointCloud>(
      es::load_points(path),
      es::load_points(path,
                      es::LoadPointsOptions{
                          .device = device, .columns = 4, .origin = {1, 2, 3}, .recenter = true}));
  es::save_ply(
      path,
      es::PointCloud{.points = t, .columns = {"x"}, .dropped = 0, .origin = {}, .warnings = {}});
  es::save_ply(path, x);
  es::save_ply(path, x, es::SavePlyOptions{.voxel_size = 1, .origin = {}, .channels = {"red"}});

  using W = es::WeightLayout;
  exist(W::spconv1, W::spconv2_native, W::torchsparse1, W::torchsparse2, W::minkowski,
        W::torch_conv, W::torch_conv_transpose, es::AxisOrder::xyz);
  const es::ImportWeightOptions options{
      .axes = es::AxisOrder::zyx, .kernel = {3, 3}, .stride = {1, 2, 2}, .groups = 1};
  are<es::Tensor>(es::import_weight(t, W::spconv2), es::import_weight(t, W::spconv2, options));
}

inline void formats(const Text& path) {
  are<std::map<Text, es::Tensor>>(es::load_torch(path), es::load_torch(path, "key"));
  es::load_points(path, {.recenter = true,
                         .position = {"x", "y", "z"},
                         .array = "points",
                         .transposed = false,
                         .header = true,
                         .decimal_mark = ','});
}

inline void configurations(const es::ModelConfig& c) {
  are<es::ModelConfig>(es::ModelConfig::read("path"), es::ModelConfig::parse("{}"),
                       es::ModelConfig::parse("{}", "source"), c["key"], c.list()[0], c.list(2)[0],
                       c.allow({"key"}));
  exist(c.has("key"), c.keys(), c.as<bool>(), c.as<int>(), c.as<float>(), c.as<double>(),
        c.as<Text>(), c.as<es::Int3>(), c.as<es::DType>(), c.get<int>("key"), c.get("key", 1),
        c.choice("key", {"a", "b"}));
  c.refuse("reason");
}

inline void borrowing(void* data, const void* constant) {
  const es::BlobOptions options{.device = device, .strides = {1}, .owner = {}, .frozen = true};
  are<Dense>(es::from_blob(data, shape, es::int8),
             es::from_blob(constant, shape, es::int8, options));
  are<std::shared_ptr<void>>(es::to_blob(t), es::to_blob(t, es::ExportOptions{.read_only = true}));
  exist(es::BlobOptions{.version = [] { return 0; }, .version_misses_writes = true},
        es::ImportOptions{.version = [] { return 0; }, .version_misses_writes = true});
  es::eval_into(t, x);
  es::eval_into({t, t}, x, v);
}

// Unevaluated, so that no dlpack.h is needed.
template <class Managed>
concept Exchanged = requires(Managed* managed) {
  es::from_dlpack(managed);
  es::from_dlpack(managed, es::ImportOptions{.frozen = true});
  managed = es::to_dlpack(t);
  managed = es::to_dlpack<Managed>(t, {.read_only = true});
};
static_assert(Exchanged<DLManagedTensor>);
