#include "io/column_names.hpp"

#include <set>

#include "io/lines.hpp"

namespace espalier::detail {
namespace {

/// Spellings in order of preference, so that "height" beside "z" is just another column. A sensor
/// with two returns numbers them, and the first return is the position.
constexpr std::array<std::string_view, 3> kSpellings[]{
    {"x", "y", "z"},           {"px", "py", "pz"},
    {"x0", "y0", "z0"},        {"x1", "y1", "z1"},
    {"xyz0", "xyz1", "xyz2"},  {"easting", "northing", "elevation"},
    {"east", "north", "elev"}, {"longitude", "latitude", "altitude"},
    {"lon", "lat", "alt"},     {"long", "lat", "height"},
    {"lng", "lat", "up"}};

/// A name with one of these words is that of an angle.
constexpr std::string_view kAngles[]{"longitude", "latitude", "lon", "lat", "long",    "lng",
                                     "azimuth",   "theta",    "phi", "deg", "degrees", "rad"};
/// Words that say "position", and that leave a name's meaning as it is.
constexpr std::string_view kFillers[]{"pos",   "position", "positions",  "point",       "points",
                                      "coord", "coords",   "coordinate", "coordinates", "xyz"};
constexpr std::string_view kUnits[]{"m", "cm", "mm", "km", "ft", "deg", "degrees", "rad"};

std::vector<std::string> words_of(std::string_view name) {
  std::string text = lower_case(name);
  std::ranges::replace_if(
      text, [](char c) { return !is_digit(c) && (c < 'a' || c > 'z'); }, ' ');
  std::vector<std::string> words;
  for (std::string_view rest = trimmed(text); !rest.empty();) words.emplace_back(take_word(rest));
  for (std::string& word : words) {
    if (word == "meter" || word == "meters" || word == "metre" || word == "metres") word = "m";
    if (word == "foot" || word == "feet") word = "ft";
  }
  return words;
}

/// Strips units and filler words from a name. "X (m)", "pos_x" and "x-coordinate" give "x";
/// "Points:0" and "Points_m_XYZ:0" give "xyz0".
std::string stem_of(std::string_view name) {
  std::string stem;
  bool says_position = false;
  for (const std::string& word : words_of(name.substr(0, name.find_first_of("[(")))) {
    if (std::ranges::count(kFillers, word) > 0) {
      says_position = true;
    } else if (std::ranges::count(kUnits, word) == 0) {
      stem += word;
    }
  }
  if (stem.starts_with("points")) return stem.replace(0, std::strlen("points"), "xyz");
  return says_position && parse_count(stem) ? "xyz" + stem : stem;
}

/// Returns the unit in a column's name, or an empty string.
std::string unit_of(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  const auto unit = std::ranges::find_first_of(words, kUnits);
  return unit == words.end() ? "" : *unit;
}

bool is_angle(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  return name.find("°") != std::string_view::npos ||
         std::ranges::find_first_of(words, kAngles) != words.end();
}

}  // namespace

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

std::optional<PositionColumns> find_axis_order(const Fields& names) {
  PositionColumns order{};
  std::set<std::vector<std::string>> remainders;
  std::set<std::size_t> axes;
  for (std::size_t column = 0; column < names.size(); ++column) {
    std::vector<std::string> words = words_of(names[column]);
    const auto word = std::ranges::find_first_of(words, kAxisNames);
    if ((word != words.end()) != (column < 3)) return {};
    if (column >= 3) continue;
    const std::size_t axis = (*word)[0] - 'x';
    axes.insert(axis);
    order[axis] = column;
    word->clear();
    remainders.insert(std::move(words));
  }
  if (axes.size() != 3 || remainders.size() != 1) return {};
  return order;
}

bool are_placeholders(const Fields& names) {
  const auto split_number = [](std::string_view name) {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    return std::pair(name.substr(0, digits), parse_count(name.substr(digits)));
  };
  const auto [stem, first] = split_number(names[0]);
  if (!first || *first > 1) return false;
  for (std::size_t i = 1; i < names.size(); ++i) {
    if (split_number(names[i]) != std::pair(stem, std::optional(*first + std::int64_t(i)))) {
      return false;
    }
  }
  return true;
}

void check_units(const InputFile& file, const Fields& names, PositionColumns position) {
  const std::string_view x = names[position[0]], y = names[position[1]], z = names[position[2]];
  std::set<std::string> units;
  for (const std::string_view name : {x, y, z}) {
    if (is_angle(name)) refuse_angles(file, x, y, z);
    if (const std::string unit = unit_of(name); !unit.empty()) units.insert(unit);
  }
  if (units.size() <= 1) return;
  file.refuse("has a position in mixed units: ", excerpt(x), ", ", excerpt(y), " and ", excerpt(z),
              "; convert them to one, or to read them as they are, ", kGivePosition);
}

void refuse_angles(const InputFile& file, std::string_view x, std::string_view y,
                   std::string_view z) {
  file.refuse(
      "has angles, such as degrees of longitude, where the position belongs. Convert them to ",
      "metres, such as UTM's, or to read them as they are, give the option .position = {\"", x,
      "\", \"", y, "\", \"", z, "\"}");
}

PositionColumns given_position(const InputFile& file, const Fields& names,
                               std::span<const std::string> wanted) {
  PositionColumns position{0, 1, 2};
  if (wanted.empty()) return position;
  std::vector<std::string> all(names.begin(), names.end());
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].empty()) all[i] = str("column_", i);
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (const auto count = std::ranges::count(all, wanted[axis]); count != 1) {
      file.refuse("has ", count == 0 ? "no" : "more than one", " column ", excerpt(wanted[axis]),
                  " for the option .position, among ", join(all));
    }
    position[axis] = std::ranges::find(all, wanted[axis]) - all.begin();
  }
  return position;
}

}  // namespace espalier::detail
