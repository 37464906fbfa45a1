// Settings for the whole process. They change how results are computed, never what they mean.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace espalier {

enum class ConvAlgorithm : std::uint8_t {
  automatic,       ///< The library's choice.
  implicit_gemm,   ///< One kernel over masked tiles, as in spconv and FlexGEMM.
  gather_scatter,  ///< A product for each pair of rows, and then their sums, as in torchsparse.
};

std::string to_string(ConvAlgorithm algorithm);

namespace config {

/// Until it is set, `ESPALIER_CONV` names it. A `Lazy` keeps the one that it was made under.
ConvAlgorithm conv_algorithm();
void set_conv_algorithm(ConvAlgorithm algorithm);
/// By an algorithm's name, or by a library's: "spconv", "flex_gemm" or "torchsparse".
void set_conv_algorithm(std::string_view name);

/// Whether a GPU product's tile shapes are timed. Until it is set, `ESPALIER_TUNE=1` turns it on.
bool tuning();
void set_tuning(bool on);

}  // namespace config
}  // namespace espalier
