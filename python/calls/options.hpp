// The ops' enums, which are strings in Python, and their structs of options, whose fields are
// keyword arguments.
#pragma once

#include "calls/operands.hpp"
#include "espalier/io/weights.hpp"
#include "espalier/ops/attention.hpp"
#include "espalier/ops/dense.hpp"
#include "espalier/ops/loss.hpp"
#include "espalier/ops/points.hpp"
#include "espalier/ops/position.hpp"

#define ESPALIER_CHOICES(Enum, ...)                    \
  template <>                                          \
  struct Choices<Enum> {                               \
    using enum Enum;                                   \
    static constexpr Choice<Enum> kAll[]{__VA_ARGS__}; \
  };
#define ESPALIER_CHOICE(name) \
  { #name, name }

/// Each further argument is `ESPALIER_FIELD(member)`.
#define ESPALIER_OPTIONS(Struct, positional, ...)                 \
  template <>                                                     \
  struct Convert<Struct> : Options<Struct, positional> {          \
    using Of = Struct;                                            \
    static constexpr auto kFields = std::make_tuple(__VA_ARGS__); \
  };
#define ESPALIER_FIELD(member) std::pair(#member, &Of::member)

namespace espalier::detail::python {

template <class Struct, bool Positional>
struct Options {
  static void declare(std::vector<Parameter>& parameters) {
    const Struct defaults{};
    const auto add = [&]<class Field, class Owner>(std::pair<const char*, Field Owner::*> field) {
      declare_parameter<Field>(parameters,
                               {field.first, Convert<Field>::constant(defaults.*field.second)});
      parameters.back().keyword_only = !Positional;
    };
    std::apply([&](auto... field) { (add(field), ...); }, Convert<Struct>::kFields);
  }

  static Struct load(Arguments& arguments) {
    Struct options{};
    const auto set = [&]<class Field, class Owner>(std::pair<const char*, Field Owner::*> field) {
      options.*field.second = Field(load_argument<Field>(arguments));
    };
    std::apply([&](auto... field) { (set(field), ...); }, Convert<Struct>::kFields);
    return options;
  }
};

/// A struct that Python gives as a pair.
template <class Struct, class Part>
struct Pair {
  static std::string annotation() {
    return str("tuple[", Convert<Part>::annotation(), ", ", Convert<Part>::annotation(), "]");
  }
  static bool accepts(nb::handle value) {
    return PySequence_Check(value.ptr()) != 0 && nb::len(value) == 2 &&
           Convert<Part>::accepts(value[0]) && Convert<Part>::accepts(value[1]);
  }
  static Struct from(nb::handle value, Call& call) {
    return {Convert<Part>::from(value[0], call), Convert<Part>::from(value[1], call)};
  }
};

template <>
struct Convert<Windows> : Pair<Windows, Int3> {};
template <>
struct Convert<VoxelizeOptions::Range> : Pair<VoxelizeOptions::Range, Float3> {};
template <>
struct Convert<std::array<float, 2>> : Pair<std::array<float, 2>, float> {
  static nb::object constant(const std::array<float, 2>& pair) { return list_constant(pair); }
};

// clang-format off
ESPALIER_CHOICES(Reduction, ESPALIER_CHOICE(sum), ESPALIER_CHOICE(mean), ESPALIER_CHOICE(prod),
                 ESPALIER_CHOICE(max), ESPALIER_CHOICE(min), ESPALIER_CHOICE(first))
ESPALIER_CHOICES(Channels, ESPALIER_CHOICE(last), ESPALIER_CHOICE(first))
ESPALIER_CHOICES(Interpolation, ESPALIER_CHOICE(nearest), {"nearest-exact", nearest_exact},
                 ESPALIER_CHOICE(linear), {"bilinear", linear}, {"trilinear", linear},
                 ESPALIER_CHOICE(cubic), {"bicubic", cubic}, ESPALIER_CHOICE(area))
ESPALIER_CHOICES(PadMode, ESPALIER_CHOICE(constant), ESPALIER_CHOICE(reflect),
                 ESPALIER_CHOICE(replicate), ESPALIER_CHOICE(circular))
ESPALIER_CHOICES(LossReduction, ESPALIER_CHOICE(mean), ESPALIER_CHOICE(sum), ESPALIER_CHOICE(none),
                 ESPALIER_CHOICE(batchmean))
ESPALIER_CHOICES(Sampling, ESPALIER_CHOICE(renormalize), ESPALIER_CHOICE(zeros), ESPALIER_CHOICE(nearest))
ESPALIER_CHOICES(WeightLayout, ESPALIER_CHOICE(spconv1), ESPALIER_CHOICE(spconv2),
                 ESPALIER_CHOICE(spconv2_native), ESPALIER_CHOICE(torchsparse1),
                 ESPALIER_CHOICE(torchsparse2), ESPALIER_CHOICE(minkowski),
                 ESPALIER_CHOICE(torch_conv), ESPALIER_CHOICE(torch_conv_transpose))
ESPALIER_CHOICES(AxisOrder, ESPALIER_CHOICE(xyz), ESPALIER_CHOICE(zyx))

ESPALIER_OPTIONS(TensorOptions, false, ESPALIER_FIELD(dtype), ESPALIER_FIELD(device))
ESPALIER_OPTIONS(Declared, false, ESPALIER_FIELD(grid), ESPALIER_FIELD(items))
ESPALIER_OPTIONS(AttentionOptions, false, ESPALIER_FIELD(causal), ESPALIER_FIELD(scale),
                 ESPALIER_FIELD(mask), ESPALIER_FIELD(bias), ESPALIER_FIELD(dropout),
                 ESPALIER_FIELD(generator))
ESPALIER_OPTIONS(InterpolateOptions, true, ESPALIER_FIELD(size), ESPALIER_FIELD(scale_factor),
                 ESPALIER_FIELD(mode), ESPALIER_FIELD(align_corners), ESPALIER_FIELD(channels))
ESPALIER_OPTIONS(KLDivOptions, false, ESPALIER_FIELD(reduction), ESPALIER_FIELD(log_target))
ESPALIER_OPTIONS(BCEOptions, false, ESPALIER_FIELD(weight), ESPALIER_FIELD(pos_weight),
                 ESPALIER_FIELD(reduction))
ESPALIER_OPTIONS(CrossEntropyOptions, false, ESPALIER_FIELD(weight), ESPALIER_FIELD(ignore_index),
                 ESPALIER_FIELD(label_smoothing), ESPALIER_FIELD(reduction))
ESPALIER_OPTIONS(SigmoidFocalOptions, true, ESPALIER_FIELD(alpha), ESPALIER_FIELD(gamma),
                 ESPALIER_FIELD(reduction))
ESPALIER_OPTIONS(FocalOptions, false, ESPALIER_FIELD(gamma), ESPALIER_FIELD(weight),
                 ESPALIER_FIELD(ignore_index), ESPALIER_FIELD(reduction))
ESPALIER_OPTIONS(LovaszOptions, false, ESPALIER_FIELD(ignore_index))
ESPALIER_OPTIONS(VoxelizeOptions, true, ESPALIER_FIELD(voxel_size), ESPALIER_FIELD(range),
                 ESPALIER_FIELD(op), ESPALIER_FIELD(labels), ESPALIER_FIELD(max_points_per_voxel),
                 ESPALIER_FIELD(ignore_label))
ESPALIER_OPTIONS(RopeOptions, true, ESPALIER_FIELD(rope_freq))
ESPALIER_OPTIONS(ImportWeightOptions, false, ESPALIER_FIELD(axes), ESPALIER_FIELD(kernel),
                 ESPALIER_FIELD(stride), ESPALIER_FIELD(groups))
// clang-format on

}  // namespace espalier::detail::python
