#include "io/safetensors_header.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "io/binary.hpp"
#include "io/json.hpp"

namespace espalier::detail {
namespace {

constexpr const char* kMetadata = "__metadata__";

std::string header_of(const NamedFile& file) { return file.message("has a header that"); }

/// Returns a hint for the kinds of file that are most often mistaken for safetensors.
std::string_view hint_for(std::string_view start) {
  if (start == "version ") return "; it may be a Git LFS pointer, which `git lfs pull` replaces";
  if (start.starts_with("PK\3\4")) return "; it is a zip archive, which load_torch may read";
  return "";
}

std::shared_ptr<const Json> read_json(InputFile& file) {
  const std::string start = file.read(sizeof(std::uint64_t), "its header's length");
  const auto length = load_unaligned<std::uint64_t>(start.data(), /*big_endian=*/false);
  if (length > kMaxJsonBytes) {
    file.refuse("is not a safetensors file: it declares a header of ", length,
                " bytes, and the limit is ", kMaxJsonBytes, hint_for(start));
  }
  auto json = parse_json(header_of(file), file.read(length, "its header"));
  if (!json->is_object()) file.refuse("has a header that is not a JSON object");
  return json;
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

TensorEntry parse_entry(const InputFile& file, const std::string& name, const Json& fields) {
  const auto refuse = [&](const auto&... parts) {
    file.refuse("has a tensor '", name, "' ", parts...);
  };
  const auto field = [&](const char* key) -> const Json& {
    if (!fields.contains(key)) refuse("without ", key);
    return fields.at(key);
  };
  const auto sizes = [&](const char* key) {
    const auto is_size = [](const Json& value) {
      return value.is_number_unsigned() && std::in_range<std::int64_t>(value.get<std::uint64_t>());
    };
    const Json& list = field(key);
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size)) {
      refuse("whose ", key, " is not a list of non-negative integers");
    }
    return list.get<std::vector<std::int64_t>>();
  };

  if (!field("dtype").is_string()) refuse("whose dtype is no string");
  const auto dtype_name = field("dtype").get<std::string>();
  const auto types = element_types();
  const auto type = std::ranges::find(types, dtype_name, &ElementType::safetensors_name);
  if (type == types.end()) {
    refuse("of unsupported dtype ", dtype_name, "; save it as a real or an integer type");
  }
  TensorEntry entry{name, &*type,
                    declared_shape(file, str("a tensor '", name, '\''), sizes("shape"))};

  const std::vector<std::int64_t> offsets = sizes("data_offsets");
  if (offsets.size() != 2 || offsets[1] - offsets[0] != entry.bytes()) {
    refuse("of ", type->torch_name, ' ', entry.shape, ", which takes ", entry.bytes(),
           " bytes, but its data_offsets are [", join(offsets), ']');
  }
  entry.begin = offsets[0];
  return entry;
}

void arrange(const InputFile& file, std::vector<TensorEntry>& entries) {
  std::ranges::sort(entries, {}, [](const TensorEntry& e) { return std::pair(e.begin, e.end()); });
  std::int64_t end = 0;
  for (const TensorEntry& entry : entries) {
    if (entry.begin != end) {
      file.refuse(entry.begin < end ? "has an overlap" : "has a gap", ": tensor '", entry.name,
                  "' starts at offset ", entry.begin, " instead of ", end);
    }
    end = entry.end();
  }
  file.expect_rest(end, "its tensors");
}

/// Formats an object from values that are already JSON text. This avoids a `Json` tree, whose
/// destructor ends the process if memory has run out.
std::string object_text(const std::map<std::string, std::string>& members) {
  std::vector<std::string> parts;
  parts.reserve(members.size());
  for (const auto& [key, value] : members) parts.push_back(str(Json(key).dump(), ':', value));
  return str('{', join(parts, ","), '}');
}

std::string header_text(const OutputFile& file, const SafetensorsHeader& header) try {
  std::map<std::string, std::string> members, metadata;
  for (const auto& [key, value] : header.metadata) metadata[key] = Json(value).dump();
  if (!metadata.empty()) members[kMetadata] = object_text(metadata);
  for (const TensorEntry& entry : header.entries) {
    if (entry.name == kMetadata) {
      file.refuse("cannot hold a tensor '", kMetadata, "': the format reserves that name");
    }
    members[entry.name] =
        object_text({{"data_offsets", str('[', entry.begin, ',', entry.end(), ']')},
                     {"dtype", str('"', entry.type->safetensors_name, '"')},
                     {"shape", str('[', join(entry.shape, ","), ']')}});
  }
  return object_text(members);
} catch (const Json::type_error& error) {
  file.refuse("can hold only names and metadata that are UTF-8: ", error.what());
}

}  // namespace

SafetensorsHeader read_safetensors_header(InputFile& file) {
  const auto json = read_json(file);
  SafetensorsHeader header;
  for (const auto& item : json->items()) {
    if (item.key() == kMetadata) {
      header.metadata = parse_metadata(file, item.value());
    } else {
      header.entries.push_back(parse_entry(file, item.key(), item.value()));
    }
  }
  arrange(file, header.entries);
  return header;
}

void write_safetensors_header(OutputFile& file, const SafetensorsHeader& header) {
  std::string text = header_text(file, header);
  text.append(-text.size() % 8, ' ');
  check_json_limits(file.message("would have a header that"), text);

  const std::uint64_t length = text.size();
  file.write(&length, sizeof length);
  file.write(text);
}

}  // namespace espalier::detail
