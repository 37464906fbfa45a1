#include "io/column_names.hpp"

#include "io/lines.hpp"

namespace espalier::detail {
namespace {

/// The plainest come first, so that "height" beside "z" is just another column.
constexpr std::array<std::string_view, 3> kSpellings[]{{"x", "y", "z"},
                                                       {"px", "py", "pz"},
                                                       {"points0", "points1", "points2"},
                                                       {"easting", "northing", "elevation"},
                                                       {"east", "north", "elev"},
                                                       {"longitude", "latitude", "altitude"},
                                                       {"lon", "lat", "alt"},
                                                       {"long", "lat", "height"}};

constexpr std::string_view kFillers[]{"pos",        "position", "point", "coord", "coords",
                                      "coordinate", "m",        "cm",    "mm",    "ft"};

/// "x" of "X (m)", "pos_x" or "x-coordinate", and "points0" of ParaView's "Points:0".
std::string stem_of(std::string_view name) {
  std::string words = lower_case(name.substr(0, name.find_first_of("[(")));
  std::ranges::replace_if(
      words, [](char c) { return !is_digit(c) && (c < 'a' || c > 'z'); }, ' ');

  std::string stem;
  for (std::string_view rest = words; !rest.empty();) {
    const std::string_view word = take_word(rest);
    if (std::ranges::count(kFillers, word) == 0) stem += word;
  }
  return stem;
}

}  // namespace

bool is_axis_name(std::string_view name) {
  const std::string stem = stem_of(name);
  return std::ranges::any_of(
      kSpellings, [&](const auto& spelling) { return std::ranges::count(spelling, stem) > 0; });
}

std::optional<PositionColumns> find_position(const Fields& names) {
  std::vector<std::string> stems(names.size());
  std::ranges::transform(names, stems.begin(), stem_of);

  PositionColumns position;
  for (int axis = 0; axis < 3; ++axis) {
    const auto uses = [&](const auto& spelling) {
      return std::ranges::count(stems, spelling[axis]);
    };
    const auto* plainest = std::ranges::find_if(kSpellings, uses);
    if (plainest == std::end(kSpellings) || uses(*plainest) > 1) return {};
    position[axis] = std::ranges::find(stems, (*plainest)[axis]) - stems.begin();
  }
  return position;
}

}  // namespace espalier::detail
