// The format: a magic string, a version, a length, a Python dictionary of that length, the
// elements.
#include "io/npy_array.hpp"

#include <optional>
#include <set>
#include <utility>

#include "io/lines.hpp"

namespace espalier::detail {
namespace {

/// The limit allows for structured dtypes. Any other header needs only a few hundred bytes.
constexpr std::int64_t kMaxNpyHeaderBytes = kMaxNpyStartBytes - 12;
constexpr std::uint64_t kMaxNpyItemBytes = 1 << 30;
constexpr int kMaxNpyFieldDepth = 8;

struct NpyType {
  std::string_view code;
  DType dtype;
};

/// The first entry for each dtype is the one that needs no conversion, which `npy_code` returns.
constexpr NpyType kNpyTypes[]{{"b1", boolean}, {"u1", uint8},   {"i4", int32},  {"i8", int64},
                              {"f2", float16}, {"f4", float32}, {"i1", int8},   {"i2", int32},
                              {"u2", int32},   {"u4", int64},   {"f8", float32}};

/// A parser for the header's dictionary, which is a Python literal.
class Literal {
 public:
  Literal(const InputFile& file, std::string_view text) : file_(file), rest_(text) {}

  bool is_next(std::string_view token) {
    skip_space();
    return rest_.starts_with(token);
  }

  bool take(std::string_view token) {
    if (!is_next(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse();
  }

  /// Calls `item` for each of the items, separated by commas, between two brackets.
  template <class Item>
  void items(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!take(close)) {
      item();
      if (!take(",")) return expect(close);
    }
  }

  std::string_view string() {
    const bool doubled = take("\"");
    if (!doubled) expect("'");
    const std::string_view quote = doubled ? "\"" : "'";
    const std::string_view content = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(content.size());
    expect(quote);
    return content;
  }

  bool truth() {
    if (take("True")) return true;
    expect("False");
    return false;
  }

  std::int64_t size() {
    skip_space();
    const std::string_view digits(rest_.begin(), std::ranges::find_if_not(rest_, is_digit));
    const std::optional<std::int64_t> value = parse_count(digits);
    if (!value) refuse();
    rest_.remove_prefix(digits.size());
    take("L");  // Python 2 marks long integers.
    return *value;
  }

  Shape shape() {
    std::vector<std::int64_t> sizes;
    items("(", ")", [&] { sizes.push_back(size()); });
    return declared_shape(file_, "an array", sizes);
  }

  /// Throws unless only padding remains. Anything else means that the header's length is wrong.
  void finish() {
    skip_space();
    if (!rest_.empty()) refuse();
  }

  [[noreturn]] void refuse() const {
    file_.refuse("has a header that is malformed at ", excerpt(trimmed(rest_)));
  }

 private:
  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  const InputFile& file_;
  std::string_view rest_;
};

/// Removes the header from the front of `rest`.
std::string_view take_dictionary(const InputFile& file, std::string_view& rest) {
  const auto read = [&](std::size_t count) {
    if (count > rest.size()) file.refuse("is truncated within its header");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };
  const std::string_view magic = read(kNpyMagic.size());
  if (magic.starts_with("PK")) {
    file.refuse("is a zip archive, such as .npz; unzip it, or give load_points that suffix");
  }
  if (magic != kNpyMagic) file.refuse("is not a .npy file: it starts with ", excerpt(magic));

  const std::string_view version = read(2);
  const int major = static_cast<unsigned char>(version[0]);
  if (major < 1 || major > 3) file.refuse("is of version ", major, "; supported are 1, 2 and 3");

  const Encoding prefix{'u', major == 1 ? 2u : 4u};
  const auto length = prefix.read<std::int64_t>(read(prefix.size).data());
  if (length > kMaxNpyHeaderBytes) {
    file.refuse("declares a header of ", length, " bytes; the limit is ", kMaxNpyHeaderBytes);
  }
  return read(length);
}

/// What NumPy calls a dtype that Espalier lacks.
std::string_view family_of(std::string_view code) {
  switch (code.empty() ? '?' : code[0]) {
    case 'u': return code == "u8" ? "uint64" : "unknown";
    case 'f': return "longdouble";
    case 'c': return "complex";
    case 'S':
    case 'U': return "string";
    case 'O': return "object";
    case 'M': return "datetime64";
    case 'm': return "timedelta64";
    case 'V': return "void";
    default: return "unknown";
  }
}

std::string_view without_order(std::string_view descr) {
  return descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
}

std::optional<Encoding> encoding_of(std::string_view descr) {
  const std::string_view code = without_order(descr);
  if (code != "u8" && std::ranges::count(kNpyTypes, code, &NpyType::code) == 0) return {};
  return Encoding{code[0], static_cast<std::size_t>(code[1] - '0'), descr.starts_with('>')};
}

/// Returns an element's size in bytes, even for a non-numeric dtype such as "<U8" or "<M8[ns]".
std::optional<std::size_t> item_size_of(std::string_view descr) {
  const std::string_view code = without_order(descr.substr(0, descr.find('[')));
  if (code.empty() || code[0] == 'O') return {};
  const std::optional<std::int64_t> count = parse_count(code.substr(1));
  if (!count || *count > std::int64_t{kMaxNpyItemBytes}) return {};
  return *count * (code[0] == 'U' ? 4 : 1);
}

/// A structured dtype is a list of (name, dtype) or (name, dtype, shape), without gaps. A dtype may
/// be such a list again, whose fields get the name OUTER_INNER.
void read_fields(const InputFile& file, Literal& literal, NpyHeader& header,
                 const std::string& prefix, int depth) {
  if (depth > kMaxNpyFieldDepth) literal.refuse();
  literal.items("[", "]", [&] {
    literal.expect("(");
    // A field's name may be a pair (title, name), whose last string is the one to keep.
    std::string name;
    const auto read_name = [&] { name = prefix + abridged(literal.string()); };
    literal.is_next("(") ? literal.items("(", ")", read_name) : read_name();
    literal.expect(",");

    std::string_view descr;
    const bool nested = literal.is_next("[");
    nested ? read_fields(file, literal, header, name + '_', depth + 1)
           : void(descr = literal.string());
    const std::uint64_t count = literal.take(",") ? literal.shape().numel() : 1;
    literal.expect(")");
    if (nested && count == 1) return;

    const std::optional<std::size_t> size = item_size_of(descr);
    if (!size || !header.item_size || count > kMaxNpyItemBytes ||
        *header.item_size + *size * count > kMaxNpyItemBytes) {
      header.item_size.reset();
      return;
    }
    if (const std::optional<Encoding> encoding = encoding_of(descr)) {
      add_fields(file, header.fields, {name, *encoding, *header.item_size}, count);
    } else if (name != prefix) {  // Padding has no name.
      header.other_fields.push_back(name);
    }
    *header.item_size += *size * count;
  });
}

}  // namespace

NpyHeader read_npy_header(const InputFile& file, std::string_view start) {
  std::string_view rest = start;
  Literal literal(file, take_dictionary(file, rest));
  NpyHeader header{.length = start.size() - rest.size()};
  std::set<std::string_view> keys;
  literal.items("{", "}", [&] {
    const std::string_view key = literal.string();
    if (!keys.insert(key).second) literal.refuse();
    literal.expect(":");
    if (key == "descr" && literal.is_next("[")) {
      header.item_size = 0;
      read_fields(file, literal, header, "", 0);
      for (RecordField& field : header.fields) field.stride = header.item_size.value_or(0);
    } else if (key == "descr") {
      header.descr = literal.string();
      header.encoding = encoding_of(header.descr);
      header.item_size = item_size_of(header.descr);
    } else if (key == "fortran_order") {
      header.fortran_order = literal.truth();
    } else if (key == "shape") {
      header.shape = literal.shape();
    } else {
      file.refuse("has a header with the unknown key ", excerpt(key));
    }
  });
  literal.finish();
  if (keys.size() != 3) file.refuse("has a header without one of descr, fortran_order and shape");
  return header;
}

std::string npy_elements(const InputFile& file, const NpyHeader& header, std::string bytes) {
  if (header.item_size.value_or(0) == 0) refuse_npy_dtype(file, header);
  bytes.erase(0, header.length);
  const std::size_t size = *header.item_size, count = header.shape.numel();
  if (count > bytes.size() / size) {
    file.refuse("is truncated: it has ", bytes.size() / size, " of its ", count, " elements");
  }
  if (bytes.size() > count * size) {
    file.refuse("has ", bytes.size() - count * size, " bytes after its array");
  }
  if (!header.fortran_order) return bytes;
  // In Fortran's order, the first axis varies fastest.
  std::vector<std::int64_t> strides(header.shape.size());
  for (int axis = 0; axis < header.shape.rank(); ++axis) {
    strides[axis] = header.shape.slice(0, axis).numel();
  }
  return to_row_major(bytes.data(), size, header.shape, strides);
}

void refuse_npy_dtype(const InputFile& file, const NpyHeader& header) {
  if (!header.fields.empty()) {
    file.refuse(header.item_size ? "has a structured dtype; read it with load_points, or "
                                 : "has a structured dtype with objects or arrays of records; ",
                "save its fields as plain arrays");
  }
  file.refuse("has the unsupported dtype ", family_of(without_order(header.descr)), " (",
              excerpt(header.descr), "); convert it with astype");
}

DType npy_dtype(const InputFile& file, const NpyHeader& header) {
  const NpyType* type = std::ranges::find(kNpyTypes, without_order(header.descr), &NpyType::code);
  if (type == std::end(kNpyTypes)) refuse_npy_dtype(file, header);
  return type->dtype;
}

std::string npy_code(DType dtype) {
  const NpyType* type = std::ranges::find(kNpyTypes, dtype, &NpyType::dtype);
  return type == std::end(kNpyTypes) ? "" : str(size_of(dtype) == 1 ? '|' : '<', type->code);
}

}  // namespace espalier::detail
