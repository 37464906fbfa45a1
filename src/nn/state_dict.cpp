// Saving a module's tensors, and matching a checkpoint's to them.
#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "espalier/nn/reflection.hpp"
#include "io/format_version.hpp"
#include "nn/parts.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {
namespace {

const Tensor* find_tensor(const nn::StateDict& state, const std::string& name) {
  const auto found = state.find(name);
  return found != state.end() && found->second.defined() ? &found->second : nullptr;
}

bool have_same_values(const Tensor& a, const Tensor& b) {
  if (buffer_of(a) == buffer_of(b)) return true;
  const auto same = [](float x, float y) { return x == y || (x != x && y != y); };
  return is_floating(a.dtype())
             ? std::ranges::equal(a.to_vector<float>(), b.to_vector<float>(), same)
             : a.to_vector<std::int64_t>() == b.to_vector<std::int64_t>();
}

/// A parameter or buffer, and the checkpoint's tensor for it. If the cell has several names, `name`
/// is the first that the checkpoint has.
struct StateMatch {
  std::string name;
  Cell cell;
  Tensor given;
};

/// Matches a checkpoint's tensors to the module's. If they do not fit, the error lists every fault,
/// unless they may be `skipped`.
std::vector<StateMatch> match_state(const char* op, const std::string& source,
                                    const Contents& contents, const nn::StateDict& state,
                                    nn::SkippedKeys* skipped) {
  const nn::Named<Cell> cells = contents.cells();
  std::vector<StateMatch> matches;
  std::set<std::string_view> wanted;
  std::string faults;
  const auto skip = [&](auto list, const std::string& name, const std::string& fault) {
    if (skipped != nullptr) return (skipped->*list).push_back(name);
    faults += fault;
  };
  for (const auto& entry : cells) {
    const std::string& name = entry.first;
    const Cell& cell = entry.second;
    wanted.insert(name);
    const Tensor* given = find_tensor(state, name);
    if (given == nullptr) {
      const auto supplies = [&](const auto& other) {
        return other.second.is(cell) && find_tensor(state, other.first) != nullptr;
      };
      const auto is_this = [&](const Cell& counter) { return counter.is(cell); };
      if (std::ranges::none_of(cells, supplies) &&
          std::ranges::none_of(contents.counters, is_this)) {
        skip(&nn::SkippedKeys::missing_keys, name, str("\n  missing: ", name, ' ', cell.shape()));
      }
    } else if (given->shape() != cell.shape()) {
      skip(&nn::SkippedKeys::mismatched_keys, name,
           str("\n  misshapen: ", name, " is ", given->shape(), ", not ", cell.shape()));
    } else if (is_floating(given->dtype()) != is_floating(cell.dtype())) {
      skip(&nn::SkippedKeys::mismatched_keys, name,
           str("\n  mistyped: ", name, " is ", given->dtype(), ", not ", cell.dtype()));
    } else {
      const auto tied =
          std::ranges::find_if(matches, [&](const StateMatch& m) { return m.cell.is(cell); });
      if (tied == matches.end()) {
        matches.push_back({name, cell, *given});
      } else if (!have_same_values(tied->given, *given)) {
        faults += str("\n  conflicting: ", name, " differs from ", tied->name,
                      ", to which it is tied; untie them, or leave one out");
      }
    }
  }
  for (const auto& entry : state) {
    if (!wanted.contains(entry.first))
      skip(&nn::SkippedKeys::unexpected_keys, entry.first, str("\n  extra: ", entry.first));
  }
  if (!faults.empty()) fail(op, source, " does not fit the module, which is unchanged", faults);
  return matches;
}

/// Assigns the matched tensors. With `copy`, no cell shares memory with the checkpoint afterwards.
void restore(const std::vector<StateMatch>& matches, bool copy) {
  // Converting can run out of memory, so convert every tensor before assigning any.
  std::vector<Lazy<Tensor>> values;
  values.reserve(matches.size());
  for (const auto& [name, cell, given] : matches) {
    const Tensor value = converted(given, {cell.dtype(), cell.device()});
    const bool shared = copy && buffer_of(value) == buffer_of(given);
    values.emplace_back(
        shared ? Tensor::from_bytes(buffer_of(given)->data, given.shape(), given.dtype()) : value);
  }
  for (std::size_t i = 0; i < matches.size(); ++i) matches[i].cell.initialize(values[i]);
  // `initialize` was used because, unlike `assign`, it cannot run out of memory. It is lazy, so
  // read each cell now; otherwise a later `convert` would be deferred too.
  for (const StateMatch& match : matches) match.cell.value();
}

/// Removes the prefix that DataParallel and torch.compile add to every name when they wrap a model.
void remove_wrapper_names(const Contents& contents, nn::StateDict& state) {
  const nn::Named<Cell> cells = contents.cells();
  // They may be nested in either order.
  for (const std::string_view wrapper : {"module.", "_orig_mod.", "module."}) {
    const auto wrapped = [&](const auto& entry) { return entry.first.starts_with(wrapper); };
    if (!std::ranges::all_of(state, wrapped) || std::ranges::any_of(cells, wrapped)) continue;
    nn::StateDict unwrapped;
    for (const auto& [name, tensor] : state) unwrapped.emplace(name.substr(wrapper.size()), tensor);
    state = std::move(unwrapped);
  }
}

bool lists_taps(WeightLayout layout) {
  return layout == WeightLayout::torchsparse1 || layout == WeightLayout::torchsparse2 ||
         layout == WeightLayout::minkowski;
}

Tensor imported_weight(const Tensor& stored, const ConvLayer& layer, WeightLayout layout,
                       AxisOrder axes) {
  // A PyTorch model may mix plain and transposed convolutions, so each layer picks its layout.
  if (layout == WeightLayout::torch_conv || layout == WeightLayout::torch_conv_transpose) {
    layout = layer.transposed ? WeightLayout::torch_conv_transpose : WeightLayout::torch_conv;
  }
  // An inverse convolution has the stride 1 in spconv. In the other libraries it has the stride of
  // the layer that it inverts.
  ImportWeightOptions options{.axes = axes,
                              .stride = layer.stride.value_or(lists_taps(layout) ? 2 : 1),
                              .groups = static_cast<int>(layer.groups)};
  // If the tap counts differ, the layer's kernel is a padded one, and the stored one is a cube.
  const Shape kernel = layer.weight.shape().slice(1, 4);
  if (lists_taps(layout) && stored.ndim() == 3 && stored.shape()[0] == kernel.numel()) {
    options.kernel = axes == AxisOrder::zyx ? Shape{kernel[2], kernel[1], kernel[0]} : kernel;
  }
  return import_weight(stored, layout, options);
}

void import_convolutions(const std::string& path, const Contents& contents, WeightLayout layout,
                         AxisOrder axes, nn::StateDict& state) {
  for (const auto& [name, layer] : contents.convolutions) {
    const std::string prefix = name.empty() ? "" : name + '.', weight = prefix + "weight";
    // torchsparse and MinkowskiEngine call the weight `kernel`, and the latter's bias is [1, Co].
    if (lists_taps(layout) && !state.contains(weight)) {
      if (auto kernel = state.extract(prefix + "kernel")) state.emplace(weight, kernel.mapped());
    }
    if (const Tensor* bias = find_tensor(state, prefix + "bias");
        layout == WeightLayout::minkowski && bias != nullptr && bias->ndim() == 2) {
      state[prefix + "bias"] = stored_tensor(buffer_of(*bias), {bias->numel()}, bias->dtype());
    }
    if (!state.contains(weight)) continue;
    try {
      state[weight] = imported_weight(state[weight], layer, layout, axes);
    } catch (const OutOfMemoryError&) {
      throw;
    } catch (const Error& error) {
      fail("load", "in '", path, "', the tensor '", weight, "': ", error.what());
    }
  }
}

}  // namespace

nn::StateDict Contents::state_dict() const {
  nn::StateDict state;
  for (const auto& [name, cell] : cells()) state.emplace(name, cell.value().detach());
  return state;
}

nn::SkippedKeys Contents::load_state_dict(const nn::StateDict& state,
                                          nn::LoadOptions options) const {
  nn::SkippedKeys skipped;
  restore(match_state("load_state_dict", "the checkpoint", *this, state,
                      options.strict ? nullptr : &skipped),
          /*copy=*/false);
  return skipped;
}

nn::SkippedKeys Contents::load(const std::string& path, std::optional<WeightLayout> layout,
                               AxisOrder axes, nn::LoadOptions options) const {
  Safetensors file = map_checkpoint(path);
  check_format_version(path, file);
  if (layout && is_versioned(file)) {
    fail("load", '\'', path, "' was saved by Espalier, so load it without a WeightLayout");
  }
  remove_wrapper_names(*this, file.tensors);
  if (layout) import_convolutions(path, *this, *layout, axes, file.tensors);
  nn::SkippedKeys skipped;
  // Copy out of the mapping, or `cp` onto the file would change the weights or crash the process.
  restore(match_state("load", str('\'', path, '\''), *this, file.tensors,
                      options.strict ? nullptr : &skipped),
          /*copy=*/true);
  return skipped;
}

// Hugging Face's loaders require the "format" entry.
void Contents::save(const std::string& path) const {
  save_versioned(path, {state_dict(), {{"format", "pt"}}});
}

}  // namespace espalier::detail
