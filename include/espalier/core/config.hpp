// Settings for the whole process. They change how results are computed, never what they mean.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace espalier {

/// The algorithms for sparse convolution.
enum class ConvAlgorithm : std::uint8_t {
  automatic,       ///< The library's choice.
  implicit_gemm,   ///< One kernel over masked tiles, as in spconv and FlexGEMM.
  gather_scatter,  ///< A GEMM over pairs of rows, then a scatter-add, as in torchsparse.
};

/// Returns the algorithm's name.
std::string to_string(ConvAlgorithm algorithm);

namespace config {

/// `conv_algorithm` returns the convolution algorithm, and `set_conv_algorithm` sets it. Until it
/// is set, the environment variable `ESPALIER_CONV` chooses it. A `Lazy` keeps the algorithm that
/// was in force when it was created.
ConvAlgorithm conv_algorithm();
void set_conv_algorithm(ConvAlgorithm algorithm);
/// Takes the name of an algorithm, or of a library: "spconv", "flex_gemm" or "torchsparse".
void set_conv_algorithm(std::string_view name);

/// `tuning` returns whether the tile shape of a GPU GEMM is chosen by timing several, and
/// `set_tuning` sets that. Until it is set, the environment variable `ESPALIER_TUNE=1` turns it on.
bool tuning();
void set_tuning(bool on);

/// `allow_tf32` returns whether a GPU from sm_80 may round the float32 operands of `linear` and of
/// convolutions to TF32, which has 10 bits of fraction, to use its tensor cores. `set_allow_tf32`
/// sets that. Until it is set, the environment variable `ESPALIER_TF32=1` turns it on. A `Lazy`
/// keeps the setting that was in force when it was created.
bool allow_tf32();
void set_allow_tf32(bool on);

}  // namespace config
}  // namespace espalier
