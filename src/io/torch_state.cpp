// PyTorch pickles a tensor as the call _rebuild_tensor_v2(storage, offset, sizes, strides, …), and
// a storage as the persistent id ("storage", class, key, device, count).
#include "io/torch_state.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include "io/lines.hpp"

namespace espalier::detail {
namespace {

using PickleKind = PickleValue::Kind;
using PickleItems = std::span<const PickleValue* const>;

constexpr int kMaxStateDictDepth = 3;
/// Names may share their text through the pickle's memo, so the file's size does not bound them.
constexpr std::size_t kMaxKeyBytes = 1024;

/// Where training scripts keep a model's weights, besides "state_dict".
constexpr std::string_view kModelKeys[]{"model",  "model_state", "model_state_dict",
                                        "module", "net",         "network"};

PickleItems tuple_items(const PickleValue* value) {
  return value != nullptr && value->kind == PickleKind::tuple ? PickleItems(value->items)
                                                              : PickleItems();
}

bool is_ordered_dict(const PickleValue& value) {
  return value.kind == PickleKind::call && value.callee->module == "collections" &&
         value.callee->text == "OrderedDict";
}

/// Whether `value` is a non-empty dict, or an object with dict entries, such as an OrderedDict.
bool is_mapping(const PickleValue& value) {
  return (value.kind == PickleKind::dict || value.kind == PickleKind::call) && !value.items.empty();
}

/// Whether `value` is a tensor of any kind, including unsupported ones such as sparse tensors.
bool is_torch_tensor(const PickleValue& value) {
  return value.kind == PickleKind::call && value.callee->text.starts_with("_rebuild_") &&
         (value.callee->module == "torch._utils" || value.callee->module == "torch._tensor");
}

/// Returns the entries of `dict` whose keys are strings, or none if it is not a dict.
std::map<std::string_view, const PickleValue*> entries_of(const NamedFile& file,
                                                          const PickleValue& dict) {
  std::map<std::string_view, const PickleValue*> entries;
  if (!is_mapping(dict)) return entries;
  for (std::size_t i = 0; i < dict.items.size(); i += 2) {
    const PickleValue *key = dict.items[i], *value = dict.items[i + 1];
    if (key->kind != PickleKind::string) continue;
    if (key->text.size() <= kMaxKeyBytes) {
      entries[key->text] = value;
    } else if (is_torch_tensor(*value)) {
      file.refuse("has a tensor whose name is longer than ", kMaxKeyBytes, " bytes");
    }
  }
  return entries;
}

/// A dict, with the keys that lead to it from the outermost one.
struct NestedDict {
  const PickleValue* dict;
  std::array<std::string_view, kMaxStateDictDepth> keys = {};
  int depth = 0;

  std::string path() const { return join(std::span(keys).first(depth), "."); }

  /// How likely this is to be the model's state dict, judged by its key, or else by its class.
  int rank() const {
    const std::string_view key = depth > 0 ? keys[depth - 1] : "";
    if (key == "state_dict") return 3;
    return std::ranges::count(kModelKeys, key) > 0 ? 2 : is_ordered_dict(*dict) ? 1 : 0;
  }
};

/// Lists the dicts that hold tensors, the shallowest first. A shared dict is listed under each of
/// its keys, but searched once.
std::vector<NestedDict> tensor_dicts(const NamedFile& file, const PickleValue& root) {
  std::vector<NestedDict> found;
  std::map<const PickleValue*, bool> holds_tensors;
  for (std::deque<NestedDict> queue{{&root}}; !queue.empty(); queue.pop_front()) {
    const NestedDict& outer = queue.front();
    const auto [visited, is_new] = holds_tensors.emplace(outer.dict, false);
    if (is_new) {
      for (const auto& [key, value] : entries_of(file, *outer.dict)) {
        if (is_torch_tensor(*value)) {
          visited->second = true;
        } else if (is_mapping(*value) && outer.depth < kMaxStateDictDepth &&
                   !key.ends_with("_extra_state")) {
          queue.push_back({value, outer.keys, outer.depth + 1});
          queue.back().keys[outer.depth] = key;
        }
      }
    }
    if (visited->second) found.push_back(outer);
  }
  return found;
}

std::string listed_paths(const std::vector<NestedDict>& dicts) {
  constexpr std::size_t kShown = 8;
  std::vector<std::string> paths;
  for (const NestedDict& dict : std::span(dicts).first(std::min(dicts.size(), kShown))) {
    paths.push_back(excerpt(dict.path()));
  }
  return join(paths) + (dicts.size() > kShown ? ", ..." : "");
}

const PickleValue& choose_dict(const NamedFile& file, const std::vector<NestedDict>& dicts,
                               const std::optional<std::string>& key) {
  if (dicts.empty()) {
    file.refuse("holds no dict of tensors. If it holds a whole module or TorchScript, save the ",
                "module's state_dict() instead");
  }
  if (key) {
    const auto named = std::ranges::find(dicts, *key, &NestedDict::path);
    if (named != dicts.end()) return *named->dict;
    file.refuse("has no dict of tensors under ", excerpt(*key), ", only under ",
                listed_paths(dicts));
  }

  // Among dicts of nonzero rank, the shallowest wins. The root counts as being at depth 1.
  const auto standing = [](const NestedDict& d) {
    return std::pair(d.rank() > 0 ? -std::max(d.depth, 1) : INT_MIN, d.rank());
  };
  const NestedDict& best = *std::ranges::max_element(dicts, {}, standing);
  // Unless its outermost key names the model, the winner may be a weight average or a teacher. A
  // dict with the same tensor names then makes the choice ambiguous.
  const bool is_named = best.depth == 0 || NestedDict{best.dict, best.keys, 1}.rank() >= 2;
  const auto is_twin = [&, own = entries_of(file, *best.dict)](const NestedDict& rival) {
    const auto name = [](const auto& entry) { return entry.first; };
    return rival.dict->items.size() == best.dict->items.size() &&
           std::ranges::equal(own, entries_of(file, *rival.dict), {}, name, name);
  };
  for (const NestedDict& rival : dicts) {
    if (rival.dict == best.dict ||
        (standing(rival) < standing(best) && (is_named || !is_twin(rival))))
      continue;
    file.refuse("has several dicts of tensors, under ", listed_paths(dicts),
                "; choose one with load_state_dict(es::load_torch(path, key))");
  }
  return *best.dict;
}

const ElementType* type_named(std::string_view name, std::string_view ElementType::*field) {
  const auto types = element_types();
  const auto found = std::ranges::find(types, name, field);
  return name.empty() || found == types.end() ? nullptr : &*found;
}

TorchView view_in(const NamedFile& file, std::string_view name, const PickleValue& tensor) {
  const auto refuse = [&](const auto&... parts) {
    file.refuse("has a tensor ", excerpt(name), ' ', parts...);
  };
  const auto require = [&](bool holds) {
    if (!holds) refuse("whose description is damaged");
  };
  std::string_view function = tensor.callee->text;
  PickleItems arguments = tuple_items(tensor.arguments);
  if (function == "_rebuild_parameter" || function == "_rebuild_parameter_with_state") {
    require(!arguments.empty() && is_torch_tensor(*arguments[0]));
    function = arguments[0]->callee->text;
    arguments = tuple_items(arguments[0]->arguments);
  }
  // A subclass, or a tensor with attributes: (function, class, arguments, attributes).
  if (function == "_rebuild_from_type_v2" || function == "_rebuild_from_type") {
    require(arguments.size() == 4);
    function = arguments[0]->text;
    arguments = tuple_items(arguments[2]);
  }
  const bool has_dtype = function == "_rebuild_tensor_v3";
  if (!has_dtype && function != "_rebuild_tensor_v2" && function != "_rebuild_tensor") {
    refuse("that is not a plain dense one, but made by ", excerpt(function),
           "; save its to_dense() or dequantize()");
  }
  require(arguments.size() >= (has_dtype ? 7 : 4));
  // The last argument holds flags that change the values, such as a pending negation.
  if (arguments.size() > (has_dtype ? 7 : 6) && !arguments.back()->items.empty()) {
    refuse("that is a negated or conjugated view; save its clone()");
  }

  const std::optional<TorchStorage> storage = torch_storage(*arguments[0]);
  require(storage.has_value());
  const std::string_view type_name = has_dtype ? arguments[6]->text : storage->class_name;
  const ElementType* type =
      has_dtype ? type_named(type_name, &ElementType::torch_name) : storage->type;
  if (type == nullptr) refuse("of the unsupported type ", excerpt(type_name), "; convert it first");

  const auto count = [&](const PickleValue* value) {
    require(value->kind == PickleKind::integer && value->number >= 0);
    return value->number;
  };
  const auto counts = [&](const PickleValue* tuple) {
    require(tuple->kind == PickleKind::tuple);
    if (tuple->items.size() > Shape::kMaxRank) {
      refuse("with ", tuple->items.size(), " axes; the limit is ", Shape::kMaxRank);
    }
    std::vector<std::int64_t> numbers(tuple->items.size());
    std::ranges::transform(tuple->items, numbers.begin(), count);
    return numbers;
  };
  TorchView view{storage->key, type, count(arguments[1]), counts(arguments[2]),
                 counts(arguments[3])};
  require(view.sizes.size() == view.strides.size());
  return view;
}

}  // namespace

std::optional<TorchStorage> torch_storage(const PickleValue& value) {
  const PickleItems id = tuple_items(value.arguments);
  if (value.kind != PickleKind::persistent || id.size() < 5 || id[0]->text != "storage") return {};
  // Before PyTorch 0.4 a storage could be a view of another, which a sixth item described.
  if (id.size() > 5 && id[5]->kind != PickleKind::none) return {};
  if (id[2]->kind != PickleKind::string || id[2]->text.size() > kMaxKeyBytes) return {};
  const std::string_view class_name = id[1]->text;
  return TorchStorage{id[2]->text, class_name,
                      class_name == "UntypedStorage"
                          ? &element_type(uint8)
                          : type_named(class_name, &ElementType::torch_storage)};
}

std::map<std::string, TorchView> find_state_dict(const NamedFile& file, const PickleValue& root,
                                                 const std::optional<std::string>& key) {
  std::map<std::string, TorchView> views;
  const PickleValue& dict = choose_dict(file, tensor_dicts(file, root), key);
  for (const auto& [name, value] : entries_of(file, dict)) {
    if (is_torch_tensor(*value)) views.emplace(name, view_in(file, name, *value));
  }
  return views;
}

}  // namespace espalier::detail
