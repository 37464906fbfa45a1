// Ops on voxels.
#include "case/ops.hpp"

namespace conformance {
namespace {

Value spatial_shape(const Arguments& args) {
  const es::Int3 size = args[0].as<Sparse>().spatial_shape();
  return es::Tensor(std::vector{size.x, size.y, size.z}, {3}).to(args.device());
}

Value full(const Arguments& args) {
  return es::SparseTensor::full(args[0].literal<std::array<int, 6>>(),
                                args[1].literal<std::vector<std::int64_t>>(),
                                args[2].literal<double>(), args.device());
}

Value downsample(const Arguments& args) {
  return es::downsample(args[0].as<Sparse>(), args.int3(1, 2), args.reduction(2));
}

Value upsample(const Arguments& args) {
  const auto& x = args[0].as<Sparse>();
  return args.has(2) ? es::upsample(x, args.int3(1, 2), args[2].elements())
                     : es::upsample(x, args.int3(1, 2));
}

Value spatial2channel(const Arguments& args) {
  return es::spatial2channel(args[0].as<Sparse>(), args.int3(1, 2));
}

Value channel2spatial(const Arguments& args) {
  const auto& x = args[0].as<Sparse>();
  return args.has(2) ? es::channel2spatial(x, args.int3(1, 2), args[2].elements())
                     : es::channel2spatial(x, args.int3(1, 2));
}

Value coalesce(const Arguments& args) {
  return es::coalesce(args[0].as<Dense>(), args[1].as<Dense>());
}

Value union_add(const Arguments& args) {
  return es::union_add(args[0].as<Sparse>(), args[1].as<Sparse>());
}

Value sample(const Arguments& args) {
  static const std::map<std::string, es::Sampling> modes{{"renormalize", es::Sampling::renormalize},
                                                         {"zeros", es::Sampling::zeros},
                                                         {"nearest", es::Sampling::nearest}};
  return es::sample(args[0].as<Sparse>(), args[1].as<Dense>(),
                    modes.at(args[2].literal<std::string>()));
}

Value max_pool(const Arguments& args) {
  return es::max_pool(args[0].as<Sparse>(), args.int3(1, 2), args.int3(2, 2), args.int3(3, 0));
}

}  // namespace

OpTable spatial_ops() {
  return {{"spatial_shape", spatial_shape},
          {"full", full},
          {"downsample", downsample},
          {"upsample", upsample},
          {"spatial2channel", spatial2channel},
          {"channel2spatial", channel2spatial},
          {"coalesce", coalesce},
          {"union_add", union_add},
          {"sample", sample},
          {"max_pool", max_pool}};
}

}  // namespace conformance
