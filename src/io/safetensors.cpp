// The format: a header, then the tensors' bytes without gaps.
#include "espalier/io/safetensors.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "cpu/host_memory.hpp"
#include "io/safetensors_header.hpp"
#include "runtime/devices.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace {

using detail::InputFile;
using detail::SafetensorsHeader;
using detail::TensorEntry;

void check_entry(const InputFile& file, const TensorEntry& entry, const void* bytes) {
  detail::check_elements(file, entry.name, *entry.type,
                         {static_cast<const char*>(bytes), std::size_t(entry.bytes())});
}

Tensor read_entry(InputFile& file, const TensorEntry& entry, Device device) {
  detail::BufferPtr buffer = detail::runtime::allocate<std::uint8_t>(Device::cpu(), entry.bytes());
  file.read(buffer->data, entry.bytes());
  check_entry(file, entry, buffer->data);
  if (entry.type->convert != nullptr) {
    return detail::decoded(*entry.type, buffer->as<char>(), entry.shape, device);
  }
  if (!device.is_cpu()) buffer = detail::runtime::copy_to(device, *buffer, entry.bytes());
  return detail::stored_tensor(std::move(buffer), entry.shape, entry.type->dtype);
}

using Pages = std::shared_ptr<const std::uint8_t>;

struct MappedBuffer : detail::Buffer {
  /// The mapping lasts while any of its tensors does, but this one's pages need not stay resident.
  ~MappedBuffer() { detail::cpu::discard_pages(data, bytes); }

  Pages pages;
};

/// Returns a tensor over the mapped pages, or a copy if it needs converting or is not aligned.
/// Integers need 16-byte alignment, because they may be coordinates, which are read four at once.
Tensor view_of(const Pages& pages, const TensorEntry& entry) {
  const detail::ElementType& type = *entry.type;
  const std::uint8_t* bytes = pages.get() + entry.begin;
  const std::size_t alignment = is_floating(type.dtype) ? type.size : 16;
  if (type.convert != nullptr || detail::address(bytes) % alignment != 0) {
    return detail::decoded(type, reinterpret_cast<const char*>(bytes), entry.shape);
  }
  auto buffer = std::make_shared<MappedBuffer>();
  buffer->data = const_cast<std::uint8_t*>(bytes);
  buffer->bytes = entry.bytes();
  buffer->exposure = detail::Exposure::frozen;
  buffer->pages = pages;
  return detail::stored_tensor(std::move(buffer), entry.shape, type.dtype);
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
  SafetensorsHeader header = detail::read_safetensors_header(file);
  Safetensors content{.metadata = std::move(header.metadata)};
  for (const TensorEntry& entry : header.entries) {
    content.tensors.emplace(entry.name, read_entry(file, entry, device));
  }
  return content;
}

Safetensors map_safetensors(const std::string& path) {
  InputFile file("map_safetensors", path);
  SafetensorsHeader header = detail::read_safetensors_header(file);
  Safetensors content{.metadata = std::move(header.metadata)};
  const Pages pages = file.map_rest();
  for (const TensorEntry& entry : header.entries) {
    check_entry(file, entry, pages.get() + entry.begin);
    content.tensors.emplace(entry.name, view_of(pages, entry));
  }
  return content;
}

void save_safetensors(const std::string& path, const Safetensors& content) {
  detail::OutputFile file("save_safetensors", path);
  SafetensorsHeader header{.metadata = content.metadata};
  for (const auto& [name, tensor] : content.tensors) {
    if (!tensor.defined()) file.refuse("cannot hold the tensor '", name, "', which is undefined");
    header.entries.push_back({name, &detail::element_type(tensor.dtype()), tensor.shape()});
  }
  // Wide elements go first, so that readers who map the file find every tensor aligned.
  std::ranges::stable_sort(header.entries, std::greater(),
                           [](const TensorEntry& entry) { return entry.type->size; });
  for (std::size_t i = 1; i < header.entries.size(); ++i) {
    header.entries[i].begin = header.entries[i - 1].end();
  }

  detail::write_safetensors_header(file, header);
  for (const TensorEntry& entry : header.entries) file.write(content.at(entry.name));
  file.publish();
}

}  // namespace espalier
