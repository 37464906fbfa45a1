// The format: a 64-bit length, a JSON header of that length, then the tensors' bytes without gaps.
#include "espalier/io/safetensors.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/text.hpp"
#include "io/binary.hpp"
#include "io/file.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace {

using detail::InputFile;
using Json = nlohmann::json;

constexpr const char* kMetadata = "__metadata__";
/// The format's own limit.
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
/// A header needs three levels. Each further one would cost the parser memory for a single byte.
constexpr int kMaxNesting = 16;

/// In the order of `DType`.
constexpr std::array<std::string_view, 8> kDTypeNames{"BOOL", "U8",  "I8",   "I32",
                                                      "I64",  "F16", "BF16", "F32"};
static_assert(kDTypeNames.size() == static_cast<std::size_t>(float32) + 1);

/// A tensor as the header describes it. Offsets count from the end of the header.
struct Entry {
  std::string name;
  DType dtype;
  Shape shape;
  std::int64_t begin, end;
};

bool nests_too_deeply(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size() && depth <= kMaxNesting; ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth > kMaxNesting;
}

Json read_header(InputFile& file) {
  std::uint64_t length = 0;
  if (file.remaining() < sizeof length) {
    file.refuse("is truncated: it has ", file.remaining(), " bytes, too few for a header");
  }
  file.read(&length, sizeof length);
  if (length > kMaxHeaderBytes) {
    file.refuse("is not a safetensors file: it declares a header of ", length, " bytes");
  }
  if (length > file.remaining()) {
    file.refuse("is truncated: its header needs ", length, " bytes and ", file.remaining(),
                " remain");
  }

  std::string text(length, '\0');
  file.read(text.data(), text.size());
  if (nests_too_deeply(text)) file.refuse("has a header nested more than ", kMaxNesting, " deep");
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) file.refuse("has a header that is not a JSON object");
  return header;
}

std::map<std::string, std::string> parse_metadata(const InputFile& file, const Json& object) {
  if (object.is_null()) return {};
  if (!object.is_object()) file.refuse("has metadata that is not a JSON object");
  std::map<std::string, std::string> metadata;
  for (const auto& item : object.items()) {
    if (!item.value().is_string()) file.refuse("has metadata '", item.key(), "' that is no string");
    metadata.emplace(item.key(), item.value().get<std::string>());
  }
  return metadata;
}

Entry parse_entry(const InputFile& file, const std::string& name, const Json& fields) {
  const auto refuse = [&](const auto&... parts) {
    file.refuse("has a tensor '", name, "' ", parts...);
  };
  const auto field = [&](const char* key) -> const Json& {
    if (!fields.contains(key)) refuse("without ", key);
    return fields.at(key);
  };
  const auto sizes = [&](const char* key) {
    const auto is_size = [](const Json& value) {
      return value.is_number_unsigned() &&
             value.get<std::uint64_t>() <= std::uint64_t{std::numeric_limits<std::int64_t>::max()};
    };
    const Json& list = field(key);
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size)) {
      refuse("whose ", key, " is not a list of non-negative integers");
    }
    return list.get<std::vector<std::int64_t>>();
  };

  if (!field("dtype").is_string()) refuse("whose dtype is no string");
  const auto dtype_name = field("dtype").get<std::string>();
  const auto known = std::find(kDTypeNames.begin(), kDTypeNames.end(), dtype_name);
  if (known == kDTypeNames.end()) {
    refuse("of unsupported dtype ", dtype_name, "; supported are ", detail::join(kDTypeNames));
  }
  const auto dtype = static_cast<DType>(known - kDTypeNames.begin());

  const std::vector<std::int64_t> axes = sizes("shape");
  const Shape shape = detail::declared_shape(file, "a tensor '" + name + '\'', axes);
  const std::int64_t bytes = shape.numel() * static_cast<std::int64_t>(size_of(dtype));

  const std::vector<std::int64_t> offsets = sizes("data_offsets");
  if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes) {
    refuse("of ", dtype, " [", detail::join(axes), "], which takes ", bytes,
           " bytes, but its data_offsets are [", detail::join(offsets), ']');
  }
  return {name, dtype, shape, offsets[0], offsets[1]};
}

/// Puts the entries in file order, and checks that they cover the rest of the file exactly.
void arrange(const InputFile& file, std::vector<Entry>& entries) {
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.begin, a.end) < std::tie(b.begin, b.end);
  });
  std::int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end) {
      file.refuse(entry.begin < end ? "has an overlap" : "has a gap", ": tensor '", entry.name,
                  "' starts at offset ", entry.begin, " instead of ", end);
    }
    end = entry.end;
  }
  const auto remaining = static_cast<std::int64_t>(file.remaining());
  if (end > remaining) {
    file.refuse("is truncated: its tensors need ", end, " bytes and ", remaining, " remain");
  }
  if (end < remaining) file.refuse("has ", remaining - end, " bytes after its last tensor");
}

/// Leaves the file at the first tensor.
std::vector<Entry> read_entries(InputFile& file, std::map<std::string, std::string>& metadata) {
  const Json header = read_header(file);
  std::vector<Entry> entries;
  for (const auto& item : header.items()) {
    if (item.key() == kMetadata) {
      metadata = parse_metadata(file, item.value());
    } else {
      entries.push_back(parse_entry(file, item.key(), item.value()));
    }
  }
  arrange(file, entries);
  return entries;
}

void check_booleans(const InputFile& file, const Entry& entry, const std::uint8_t* bytes) {
  if (entry.dtype == boolean &&
      std::any_of(bytes, bytes + entry.shape.numel(), [](int byte) { return byte > 1; })) {
    file.refuse("has a boolean tensor '", entry.name, "' with a byte that is neither 0 nor 1");
  }
}

using Pages = std::shared_ptr<const std::uint8_t>;

struct MappedBuffer : detail::Buffer {
  Pages pages;
};

/// A tensor that is not aligned is copied. Integers may be coordinates, which are read four at
/// once.
Tensor view_of(const Pages& pages, const Entry& entry) {
  const std::uint8_t* bytes = pages.get() + entry.begin;
  if (detail::address(bytes) % (is_floating(entry.dtype) ? size_of(entry.dtype) : 16) != 0) {
    return Tensor::from_bytes(bytes, entry.shape, entry.dtype);
  }
  auto buffer = std::make_shared<MappedBuffer>();
  buffer->data = const_cast<std::uint8_t*>(bytes);
  buffer->bytes = static_cast<std::size_t>(entry.end - entry.begin);
  buffer->exposure = detail::Exposure::frozen;
  buffer->pages = pages;
  return detail::stored_tensor(std::move(buffer), entry.shape, entry.dtype);
}

}  // namespace

const Tensor& Safetensors::at(const std::string& name) const {
  if (const auto found = tensors.find(name); found != tensors.end()) return found->second;

  // A checkpoint has thousands of names; the first few show how they are spelled.
  constexpr std::size_t kShown = 8;
  std::vector<std::string_view> names;
  for (const auto& entry : tensors) {
    if (names.size() == kShown) {
      names.emplace_back("...");
      break;
    }
    names.emplace_back(entry.first);
  }
  detail::fail("safetensors", "no tensor is named '", name, "' among [", detail::join(names), ']');
}

Safetensors load_safetensors(const std::string& path, Device device) {
  InputFile file("load_safetensors", path);
  Safetensors content;
  std::vector<std::uint8_t> bytes;
  for (const Entry& entry : read_entries(file, content.metadata)) {
    bytes.resize(static_cast<std::size_t>(entry.end - entry.begin));
    file.read(bytes.data(), bytes.size());
    check_booleans(file, entry, bytes.data());
    content.tensors.emplace(entry.name,
                            Tensor::from_bytes(bytes.data(), entry.shape, entry.dtype, device));
  }
  return content;
}

Safetensors map_safetensors(const std::string& path) {
  InputFile file("map_safetensors", path);
  Safetensors content;
  const std::vector<Entry> entries = read_entries(file, content.metadata);
  const Pages pages = file.map_rest();
  for (const Entry& entry : entries) {
    check_booleans(file, entry, pages.get() + entry.begin);
    content.tensors.emplace(entry.name, view_of(pages, entry));
  }
  return content;
}

void save_safetensors(const std::string& path, const Safetensors& content) {
  constexpr const char* kOp = "save_safetensors";
  if (content.tensors.contains(kMetadata)) {
    detail::fail(kOp, "the format reserves the name '", kMetadata, '\'');
  }

  // Wide elements go first, after a padded header, so that readers who map the file find every
  // tensor aligned.
  std::vector<const std::pair<const std::string, Tensor>*> order;
  order.reserve(content.tensors.size());
  for (const auto& entry : content.tensors) order.push_back(&entry);
  std::stable_sort(order.begin(), order.end(), [](const auto* a, const auto* b) {
    return size_of(a->second.dtype()) > size_of(b->second.dtype());
  });

  Json header = Json::object();
  if (!content.metadata.empty()) header[kMetadata] = content.metadata;
  std::size_t offset = 0;
  for (const auto* entry : order) {
    const auto& [name, tensor] = *entry;
    const Shape shape = tensor.shape();
    Json& fields = header[name];
    fields["dtype"] = kDTypeNames[static_cast<std::size_t>(tensor.dtype())];
    fields["shape"] = std::vector<std::int64_t>(shape.begin(), shape.end());
    fields["data_offsets"] = Json::array({offset, offset + tensor.nbytes()});
    offset += tensor.nbytes();
  }

  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error& error) {
    detail::fail(kOp, "names and metadata must be UTF-8: ", error.what());
  }
  text.append(-text.size() % 8, ' ');
  const std::uint64_t length = text.size();
  if (length > kMaxHeaderBytes) {
    detail::fail(kOp, "names and metadata take ", length, " bytes; the limit is ", kMaxHeaderBytes);
  }

  detail::OutputFile file(kOp, path);
  file.write(&length, sizeof length);
  file.write(text.data(), text.size());
  std::vector<std::uint8_t> bytes;
  for (const auto* entry : order) {
    bytes.resize(entry->second.nbytes());
    entry->second.copy_bytes_to(bytes.data());
    file.write(bytes.data(), bytes.size());
  }
  file.publish();
}

}  // namespace espalier
