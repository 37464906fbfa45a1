// Finding the state dict in a pickle that torch.save wrote, and where each of its tensors lies.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/element_type.hpp"
#include "io/pickle.hpp"

namespace espalier::detail {

/// A block of elements that lies beside the pickle, under `key`.
struct TorchStorage {
  std::string_view key;
  std::string_view class_name;
  const ElementType* type;  ///< Null if it is not supported.
};

/// Returns the storage that `value` refers to, or nothing if it is not such a reference.
std::optional<TorchStorage> torch_storage(const PickleValue& value);

/// A strided view of a storage. The offset and the strides count elements, and are not negative.
struct TorchView {
  std::string_view storage;
  const ElementType* type;
  std::int64_t offset;
  std::vector<std::int64_t> sizes, strides;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 of an ordering for a pointer.
  friend auto operator<=>(const TorchView&, const TorchView&) = default;
};

/// Returns the tensors of the dict at the dotted path `key`. Without a key, it chooses the dict
/// that is most likely the state dict, and refuses the file if several are equally likely.
std::map<std::string, TorchView> find_state_dict(const NamedFile& file, const PickleValue& root,
                                                 const std::optional<std::string>& key);

}  // namespace espalier::detail
