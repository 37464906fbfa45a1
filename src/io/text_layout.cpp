// Titles and metadata can look like anything, so the form that most lines have decides what a point
// looks like. The lines above the first such point are then searched for the columns' names.
#include "io/text_layout.hpp"

#include <map>
#include <utility>

#include "io/column_names.hpp"
#include "io/decimal_marks.hpp"
#include "io/fields.hpp"

namespace espalier::detail {
namespace {

constexpr std::size_t kSurveyedLines = 1000;

/// One of the first lines of the file. `place` gives errors their line number.
struct SurveyedLine {
  Lines place;
  bool comment = false;
  std::string_view text;  ///< Without a comment's mark.

  Fields fields(char separator) const {
    Fields result;
    split(text, separator, result);
    return result;
  }
};

using Survey = std::span<const SurveyedLine>;

std::size_t numbers_in(const Fields& fields) { return std::ranges::count_if(fields, is_number); }

/// The separator and the number of fields.
using Form = std::pair<char, std::size_t>;

Form commonest_form(const InputFile& file, Survey survey) {
  std::map<Form, int> votes;
  std::optional<Form> commonest;
  for (const SurveyedLine& line : survey) {
    if (line.comment) continue;
    std::optional<Form> form;
    std::size_t most = 2;
    for (const char separator : kSeparators) {
      const Fields fields = line.fields(separator);
      if (const std::size_t numbers = numbers_in(fields); numbers > most) {
        most = numbers;
        form = {separator, fields.size()};
      }
    }
    if (!form) continue;
    const int count = ++votes[*form];
    if (!commonest || count > votes[*commonest]) commonest = form;
  }
  if (!commonest) {
    file.refuse("holds no points: no line has three numbers, up to line ",
                survey.back().place.number(), ", which is ", excerpt(survey.back().place.line()));
  }
  return *commonest;
}

/// Whether a line looks like a point. A damaged point counts, so that it is refused instead of
/// being skipped as a title.
bool is_point(const SurveyedLine& line, Form form) {
  const Fields fields = line.fields(form.first);
  const std::size_t numbers = numbers_in(fields), width = filled_width(fields);
  if (line.comment || width < 2) return false;
  if (numbers >= 3 && fields.size() == form.second) return true;
  const bool starts_as_point = numbers >= 2 && is_number(fields[0]);
  return starts_as_point || (numbers > 0 && 2 * numbers > width && width <= form.second);
}

/// Finds the first point. Points just below the header count even if their positions are missing.
Survey::iterator first_point(Survey survey, Form form) {
  const auto complete = std::ranges::find_if(survey, [&](auto& l) { return is_point(l, form); });
  auto first = complete;
  for (; first != survey.begin(); --first) {
    const Fields above = first[-1].fields(form.first);
    if (find_position(above)) return first;
    const std::size_t gaps = std::ranges::count_if(above, is_missing);
    if (above.size() != form.second || count_in(above) || gaps + numbers_in(above) < 3) break;
  }
  return complete;
}

/// Whether the first line is a data frame's header 0, 1, 2…, which may follow the empty name of an
/// index. It is refused if it could as well be a point.
bool numbers_columns(const SurveyedLine& first, Survey below, Form form) {
  Fields names = first.fields(form.first);
  names.resize(filled_width(names));
  const bool has_index = !names.empty() && names[0].empty();
  if (has_index) names.erase(names.begin());
  if (names.size() < 3 || names[0] != "0" || !are_placeholders(names)) return false;
  if (has_index) return true;

  // A data frame writes every real number with a decimal mark or an exponent.
  bool whole = false, real = false;
  for (const SurveyedLine& line : below) {
    const Fields fields = line.fields(form.first);
    if (line.comment || fields.size() != form.second || line.text == first.text) continue;
    for (const std::string_view field : std::span(fields).first(3)) {
      if (field.find_first_of("0123456789") == std::string_view::npos) continue;
      (field.find_first_of(".,eE") == std::string_view::npos ? whole : real) = true;
    }
  }
  // A data frame does not write integers separated by blanks, so such a line is a point.
  if (whole && (real || form.first != ' ')) {
    first.place.refuse("may be a point, or name the columns 0, 1, 2; give the option .header = ",
                       "true if it names them, and false if it is a point");
  }
  return real;
}

struct Header {
  const SurveyedLine* line = nullptr;
  Fields names;
  std::optional<PositionColumns> position;
};

Fields names_in(const SurveyedLine& line, char separator) {
  Fields names = line.fields(separator);
  names.resize(filled_width(names));
  // Splitting at blanks turns "x [m]" into two fields, so drop the unit.
  if (separator == ' ') {
    std::erase_if(names, [](std::string_view name) { return name.find_first_of("[(") == 0; });
  }
  return names;
}

/// The last line that names x, y and z, or else the last that has a name for every field.
Header find_header(Survey preamble, Form form, std::size_t width,
                   const LoadPointsOptions& options) {
  const auto named_position = [&](const Fields& names) -> std::optional<PositionColumns> {
    if (options.position.empty()) return find_position(names);
    PositionColumns position;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      position[axis] = std::ranges::find(names, options.position[axis]) - names.begin();
      if (position[axis] == names.size()) return {};
    }
    return position;
  };
  Header header;
  for (const SurveyedLine& line : preamble) {
    const auto fits = [&](const Fields& n) { return n.size() >= width && n.size() <= form.second; };
    // A header in a comment may be hand-written, so try other separators too.
    for (const char separator : {form.first, ',', ';', ' '}) {
      const Fields names = names_in(line, separator);
      const std::optional<PositionColumns> position = named_position(names);
      if (!position) continue;
      if (fits(names)) {
        header = {&line, names, position};
        break;
      }
      const bool is_remark = line.comment && std::ranges::is_sorted(*position);
      if (!is_remark && separator == form.first) {
        line.place.refuse("names ", names.size(), " columns, but the points have ", width);
      }
    }
    const Fields names = names_in(line, form.first);
    // A comment may be prose, which has blanks and a few commas. So it counts as a list of names
    // only if it is just above the points, and has more than three fields with a real separator.
    const bool is_list =
        form.first != ' ' && width > 3 && &line == &preamble.back() && !header.line;
    if (!header.position && (!line.comment || is_list) && fits(names)) header = {&line, names};
  }
  return header;
}

/// Counts of the kinds of text that the surveyed points have in one field.
struct Content {
  int numbers = 0;
  int words = 0;   ///< Such as labels.
  int others = 0;  ///< Such as dates, or numbers with units.
};

std::vector<Content> contents_of(Survey points, Form form) {
  std::vector<Content> contents(form.second);
  for (const SurveyedLine& line : points) {
    const Fields fields = line.fields(form.first);
    if (line.comment || fields.size() != form.second) continue;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].empty()) continue;
      const bool is_word = fields[i].find_first_of("0123456789+-.(") != 0;
      const bool is_value = is_number(fields[i]) || is_missing(fields[i]);
      ++(is_value ? contents[i].numbers : is_word ? contents[i].words : contents[i].others);
    }
  }
  // Lines may end in a separator.
  while (!contents.empty() &&
         contents.back().numbers + contents.back().words + contents.back().others == 0) {
    contents.pop_back();
  }
  return contents;
}

/// Whether the first numeric column is an increasing integer, such as an index or a time, and the
/// next three are real numbers.
bool starts_with_counter(Survey points, Form form, std::span<const std::size_t> numeric) {
  constexpr int kEnoughLines = 8;
  if (numeric.size() < 4) return false;
  std::int64_t last = -1;
  int lines = 0;
  std::array<bool, 3> real{};
  for (const SurveyedLine& line : points) {
    const Fields fields = line.fields(form.first);
    if (line.comment || fields.size() != form.second) continue;
    const std::int64_t count = parse_count(fields[numeric[0]]).value_or(-1);
    if (count <= std::exchange(last, count)) return false;
    for (int i = 0; i < 3; ++i) {
      real[i] |= fields[numeric[i + 1]].find_first_of(".,") != std::string_view::npos;
    }
    ++lines;
  }
  return lines >= kEnoughLines && real[0] && real[1] && real[2];
}

/// Takes the first three fields that are neither labels nor empty for x, y and z. If the columns
/// have names, it throws unless the names confirm that choice.
PositionColumns assumed_position(Survey points, Form form, const Header& header,
                                 const std::vector<Content>& contents, TextLayout& layout) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < contents.size(); ++i) {
    const bool is_index = header.line != nullptr && i == 0 && layout.names[i].empty();
    if (!is_index && contents[i].numbers + contents[i].others >= std::max(contents[i].words, 1)) {
      found.push_back(i);
    }
  }
  const SurveyedLine& first = points.front();
  if (found.size() < 3) first.place.refuse("starts a table without three columns of numbers");
  const PositionColumns leading{found[0], found[1], found[2]};
  Fields names;
  for (const std::size_t field : found) names.emplace_back(layout.names[field]);
  if (header.line == nullptr || are_placeholders(names)) {
    if (!starts_with_counter(points, form, found)) return leading;
    first.place.refuse("starts a table whose first column may be x, or count the points; ",
                       kGivePosition, ", in which a column without a name is \"column_I\", from 0");
  }
  const std::optional<PositionColumns> order = find_axis_order(names);
  if (!order) {
    header.line->place.refuse("does not name each of x, y and z once: ", excerpt(layout.header),
                              "; ", kGivePosition, ", or give .header = false if it is a title");
  }
  layout.warnings.push_back(str("x, y and z are taken to be the first three columns of numbers, ",
                                "since ", excerpt(layout.header), " does not name them"));
  return {found[(*order)[0]], found[(*order)[1]], found[(*order)[2]]};
}

}  // namespace

TextLayout find_text_layout(const InputFile& file, std::string_view text,
                            const LoadPointsOptions& options) {
  std::vector<SurveyedLine> surveyed;
  Lines lines(file, text, kMaxLineBytes);
  while (surveyed.size() < kSurveyedLines && lines.next()) {
    const std::optional<std::string_view> comment = comment_in(lines.line());
    surveyed.push_back({lines, comment.has_value(), comment.value_or(lines.line())});
  }
  const Survey survey = surveyed;
  if (survey.empty()) file.refuse("is empty");

  const Form form = commonest_form(file, survey);
  check_width(file, form.second);
  auto first = first_point(survey, form);
  const auto header_above = [&](Survey::iterator line) {
    if (options.header == false) return Header{};
    const std::size_t width = contents_of({line, survey.end()}, form).size();
    return find_header({survey.begin(), line}, form, width, options);
  };
  Header header = header_above(first);
  // Names that are numbers look like a point.
  if (header.line == nullptr &&
      (options.header ? *options.header
                      : numbers_columns(*first, {first + 1, survey.end()}, form))) {
    header = {&*first, names_in(*first, form.first)};
    first = std::find_if(first + 1, survey.end(), [](const SurveyedLine& l) { return !l.comment; });
    if (first == survey.end()) header.line->place.refuse("names the columns, but no point follows");
  }
  const Survey preamble(survey.begin(), first), points(first, survey.end());
  std::vector<Content> contents = contents_of(points, form);
  contents.resize(std::max(contents.size(), header.names.size()));

  TextLayout layout{.separator = form.first, .first_line = first->place.number()};
  layout.names.assign(header.names.begin(), header.names.end());
  layout.names.resize(contents.size());
  if (header.line != nullptr) layout.header = header.line->place.line();
  for (const SurveyedLine& line : preamble) {
    if (!line.comment && !layout.count) layout.count = count_in(line.fields(form.first));
  }

  const Fields names(layout.names.begin(), layout.names.end());
  const PositionColumns position =
      !options.position.empty() ? given_position(file, names, options.position)
      : header.position         ? *header.position
                                : assumed_position(points, form, header, contents, layout);
  if (options.position.empty()) check_units(file, names, position);

  layout.numeric.assign(position.begin(), position.end());
  for (std::size_t i = 0; i < contents.size(); ++i) {
    if (std::ranges::count(position, i) > 0) continue;
    const Content& content = contents[i];
    const bool unnamed = layout.names[i].empty();
    if (content.numbers >= std::max(content.words + content.others, int{unnamed})) {
      layout.numeric.push_back(i);
    } else {
      layout.warnings.push_back(str("column ", unnamed ? str(i + 1) : excerpt(layout.names[i]),
                                    " does not hold numbers, and was left out"));
    }
  }
  return layout;
}

}  // namespace espalier::detail
