// torch.save writes a zip archive that holds FOLDER/data.pkl and, for each storage,
// FOLDER/data/KEY. Before PyTorch 1.6, and still on request, it writes five pickles and then the
// storages.
#include "espalier/io/torch.hpp"

#include <functional>

#include "io/binary.hpp"
#include "io/lines.hpp"
#include "io/torch_state.hpp"
#include "io/zip.hpp"

namespace espalier {
namespace detail {
namespace {

using NamedTensors = std::map<std::string, Tensor>;
/// Gives the bytes of the storage with this key, which are valid until the next call.
using StorageReader = std::function<std::string_view(std::string_view key)>;

/// The first pickle of the older format holds this number.
constexpr std::string_view kLegacyTorchMagic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

/// The most bytes that a file's tensors may take. Views may overlap or repeat elements, so without
/// a limit a small file could exhaust memory.
std::uint64_t view_budget(const InputFile& file) { return 64 * file.size() + (16 << 20); }

void check_within(const InputFile& file, const std::string& name, const TorchView& view,
                  std::size_t storage_bytes) {
  auto room = static_cast<std::int64_t>(storage_bytes / view.type->size) - 1 - view.offset;
  for (std::size_t axis = 0; axis < view.sizes.size() && room >= 0; ++axis) {
    const std::int64_t steps = view.sizes[axis] - 1, stride = view.strides[axis];
    room = steps > 0 && stride > room / steps ? -1 : room - steps * stride;
  }
  if (room < 0) file.refuse("has a tensor ", excerpt(name), " that reaches beyond its storage");
}

Tensor read_view(const InputFile& file, const std::string& name, const TorchView& view,
                 const Shape& shape, std::string_view storage) {
  const ElementType& type = *view.type;
  if (shape.numel() == 0) return decoded(type, "", shape);
  check_within(file, name, view, storage.size());
  const std::string bytes =
      to_row_major(&storage[view.offset * type.size], type.size, shape, view.strides);
  check_elements(file, name, type, bytes);
  return decoded(type, bytes.data(), shape);
}

NamedTensors read_tensors(const InputFile& file, const std::map<std::string, TorchView>& views,
                          const StorageReader& read_storage) {
  // Sort by view, so that each storage is read once and tied weights become one tensor.
  std::map<TorchView, std::vector<std::string>> names_of;
  for (const auto& [name, view] : views) names_of[view].push_back(name);

  NamedTensors tensors;
  std::uint64_t budget = view_budget(file);
  std::optional<std::string_view> key;
  std::string_view storage;
  for (const auto& [view, names] : names_of) {
    const Shape shape = declared_shape(file, str("a tensor ", excerpt(names[0])), view.sizes);
    const std::uint64_t bytes =
        shape.numel() * std::max(view.type->size, size_of(view.type->dtype));
    if (bytes > budget) {
      file.refuse("has views, such as ", excerpt(names[0]), ", that would take more than ",
                  view_budget(file), " bytes; save them with contiguous()");
    }
    budget -= bytes;
    if (key != view.storage) storage = read_storage(key.emplace(view.storage));
    const Tensor tensor = read_view(file, names[0], view, shape, storage);
    for (const std::string& name : names) tensors.emplace(name, tensor);
  }
  return tensors;
}

NamedTensors read_torch_archive(const InputFile& file, const std::optional<std::string>& key) {
  const ZipArchive archive(file);
  const auto& members = archive.members();
  const auto pickled = std::ranges::find_if(
      members, [](const auto& member) { return member.first.ends_with("/data.pkl"); });
  if (pickled == members.end()) {
    file.refuse("is a zip archive without data.pkl, so torch.save did not write it");
  }
  const std::string folder = pickled->first.substr(0, pickled->first.rfind('/') + 1);
  if (members.contains(folder + "byteorder") && archive.read(folder + "byteorder", 3) == "big") {
    file.refuse("was saved on a big-endian machine; load it in PyTorch and save it again");
  }
  const auto read_member = [&](const std::string& name) {
    if (members.contains(name) && members.at(name).size > view_budget(file)) {
      file.refuse("has a member ", excerpt(name), " of more than ", view_budget(file),
                  " bytes; torch.save does not compress, so zip it again without compression");
    }
    return archive.read(name);
  };

  const std::string bytes = read_member(pickled->first);
  std::string_view rest = bytes;
  const Pickle pickle(file, rest);
  std::string storage;
  return read_tensors(file, find_state_dict(file, pickle.root(), key),
                      [&](std::string_view storage_key) -> std::string_view {
                        return storage = read_member(str(folder, "data/", storage_key));
                      });
}

/// Returns the element size, or 0 if it is unknown. It also knows unsupported types, because their
/// storages must be skipped.
std::size_t element_size(const TorchStorage& storage) {
  constexpr std::pair<std::string_view, std::size_t> kUnread[]{{"ComplexFloatStorage", 8},
                                                               {"ComplexDoubleStorage", 16},
                                                               {"QInt8Storage", 1},
                                                               {"QUInt8Storage", 1},
                                                               {"QInt32Storage", 4}};
  for (const auto& [class_name, size] : kUnread) {
    if (storage.class_name == class_name) return size;
  }
  return storage.type != nullptr ? storage.type->size : 0;
}

/// Finds the storages of the older format. A pickled list gives their order, and each is a count
/// followed by that many elements.
std::map<std::string_view, std::string_view> legacy_storages(const InputFile& file,
                                                             const Pickle& content,
                                                             std::string_view rest) {
  std::map<std::string_view, std::size_t> sizes;
  for (const PickleValue& value : content.values()) {
    if (const auto storage = torch_storage(value)) sizes[storage->key] = element_size(*storage);
  }
  std::map<std::string_view, std::string_view> storages;
  const Pickle order(file, rest);
  for (const PickleValue* key : order.root().items) {
    const std::size_t size = sizes[key->text];
    if (size == 0) {
      file.refuse("has a storage of an unsupported type; save it in PyTorch's default format");
    }
    if (rest.size() < sizeof(std::uint64_t)) file.refuse("is truncated before a storage");
    const auto count = load_unaligned<std::uint64_t>(rest.data(), /*big_endian=*/false);
    rest.remove_prefix(sizeof count);
    if (count > rest.size() / size) file.refuse("is truncated within a storage");
    storages[key->text] = rest.substr(0, count * size);
    rest.remove_prefix(count * size);
  }
  if (!rest.empty()) file.refuse("has ", rest.size(), " bytes after its storages");
  return storages;
}

NamedTensors read_legacy_torch(InputFile& file, const std::optional<std::string>& key) {
  const std::string bytes = file.read_rest();
  std::string_view rest = bytes;
  const Pickle magic(file, rest), version(file, rest), machine(file, rest), content(file, rest);
  auto storages = legacy_storages(file, content, rest);
  return read_tensors(file, find_state_dict(file, content.root(), key),
                      [&](std::string_view storage_key) { return storages[storage_key]; });
}

}  // namespace
}  // namespace detail

std::map<std::string, Tensor> load_torch(const std::string& path,
                                         const std::optional<std::string>& key) {
  detail::InputFile file("load_torch", path);
  const std::string start = file.peek(32);
  if (start.starts_with(detail::kZipMagic)) return detail::read_torch_archive(file, key);
  if (start.find(detail::kLegacyTorchMagic) == std::string::npos) {
    file.refuse("was not written by torch.save: it starts with ", detail::excerpt(start));
  }
  return detail::read_legacy_torch(file, key);
}

}  // namespace espalier
