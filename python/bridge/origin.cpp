#include "bridge/origin.hpp"

#include <unordered_map>

#include "bridge/torch.hpp"
#include "core/memo.hpp"
#include "espalier/expr/methods.hpp"
#include "ir/node.hpp"

namespace espalier::detail::python {
namespace {

/// A frozen array's view, which keeps its packed forms. It holds the memory but not the array.
struct Frozen {
  nb::object weak_reference;
  i64 version = 0;
  Memory memory;
  TermPtr term;
};

/// The GIL guards both tables.
struct Views {
  std::unordered_map<const PyObject*, const Origin*> live;
  std::unordered_map<const PyObject*, Frozen> frozen;
};

Views& views() {
  return never_destroyed([] { return new Views; });
}

TermPtr term_of(const Origin& origin) {
  const PyObject* key = origin.array.ptr();
  auto found = views().frozen.find(key);
  if (found == views().frozen.end() || origin.is_inference) return origin.memory.borrow();
  if (const Frozen& known = found->second;
      known.term && known.version == origin.version && known.memory.is_same_view(origin.memory))
    return known.term;
  Frozen next{found->second.weak_reference, origin.version, Memory(origin.array.attr("detach")())};
  TermPtr term = next.term = next.memory.borrow(true);
  // Other threads may have run meanwhile.
  found = views().frozen.find(key);
  if (found != views().frozen.end()) std::swap(found->second, next);
  return term;
}

bool requires_grad(nb::handle tensor) {
  return is_true(nb::getattr(tensor, ESPALIER_NAME(requires_grad)));
}

i64 version_of(nb::handle tensor, bool is_inference, const Memory& memory) {
  return is_inference ? memory.sample() : nb::cast<i64>(tensor.attr(ESPALIER_NAME(_version)));
}

[[noreturn]] void refuse_changed(const Origin& origin, const char* change) {
  fail("eval", "an input of the shape ", origin.term->type.shape, ' ', change,
       " after this expression was built. Evaluate the expression first, as .feats and .torch() "
       "do, or build it afterwards");
}

void check_unchanged(const Origin& origin) {
  if (!origin.is_torch) return;
  // `half()`, `share_memory_()` and assigning to `.data` free the memory, and keep the version.
  if (!origin.memory.is_held_by(origin.array))
    refuse_changed(origin, "was given other memory in place");
  if (origin.written ||
      version_of(origin.array, origin.is_inference, origin.memory) != origin.version)
    refuse_changed(origin, "was modified by an in-place operation");
}

}  // namespace

Origin::~Origin() {
  if (array) {
    const auto found = views().live.find(array.ptr());
    if (found != views().live.end() && found->second == this) views().live.erase(found);
  }
  // A chain may be of any length, so it is taken apart in a loop.
  while (!operands.empty()) {
    const OriginPtr last = std::move(operands.back());
    operands.pop_back();
    if (last.use_count() > 1) continue;
    std::ranges::move(last->operands, std::back_inserter(operands));
    last->operands.clear();
  }
}

OriginPtr origin_of_array(nb::handle array, bool grad_enabled) {
  const bool is_torch = Torch::is_tensor(array);
  // DLPack ignores the flag by which PyTorch negates a view.
  if (is_torch && is_true(array.attr(ESPALIER_NAME(is_neg))()))
    return origin_of_array(array.attr("resolve_neg")(), grad_enabled);
  const bool tracked = grad_enabled && is_torch && requires_grad(array);
  const bool is_inference = is_torch && is_true(array.attr(ESPALIER_NAME(is_inference))());
  Memory memory(array);
  const i64 version = is_torch ? version_of(array, is_inference, memory) : 0;
  // A leaf is a whole buffer, so PyTorch differentiates the strides.
  if (tracked && !memory.is_contiguous()) return origin_of_array(array.attr("contiguous")(), true);

  if (const auto found = views().live.find(array.ptr()); found != views().live.end()) {
    const Origin& known = *found->second;
    if (known.tracked == tracked && known.version == version && known.memory.is_same_view(memory)) {
      if (OriginPtr alive = known.weak_from_this().lock()) return alive;
    }
  }
  auto origin = std::make_shared<Origin>();
  origin->tracked = tracked;
  origin->array = nb::borrow(array);
  origin->is_torch = is_torch;
  origin->is_inference = is_inference;
  origin->version = version;
  origin->memory = std::move(memory);
  origin->term = term_of(*origin);
  if (tracked) origin->term = as_leaf({origin->term->type, origin->term->value}, true);
  views().live[array.ptr()] = origin.get();
  return origin;
}

void set_frozen(nb::handle array, bool frozen) {
  const PyObject* key = array.ptr();
  views().frozen.extract(key);
  if (!frozen) return;
  const auto forget = nb::cpp_function([key](nb::handle) { views().frozen.extract(key); });
  views().frozen[key] = {nb::weakref(array, forget)};
}

void note_write(nb::handle array) {
  if (const auto viewed = views().live.extract(array.ptr())) viewed.mapped()->written = true;
  if (views().frozen.contains(array.ptr())) set_frozen(array, true);
}

Sources checked_sources(std::span<const OriginPtr> origins) {
  static u64 walks = 0;
  const u64 walk = ++walks;
  Sources found;
  boost::container::small_vector<std::pair<const Origin*, bool>, 32> pending;
  for (const OriginPtr& origin : origins) {
    if (origin) pending.emplace_back(origin.get(), true);
  }
  while (!pending.empty()) {
    auto [origin, flows] = pending.back();
    pending.pop_back();
    flows &= origin->tracked;
    const bool is_new = std::exchange(origin->seen, walk) != walk;
    const bool newly_flows = flows && std::exchange(origin->seen_tracked, walk) != walk;
    if (origin->array && is_new) found.arrays.push_back(origin);
    if (origin->array && newly_flows) found.leaves.push_back(origin);
    if (!is_new && !newly_flows) continue;
    for (const OriginPtr& operand : origin->operands) pending.emplace_back(operand.get(), flows);
  }
  for (const Origin* array : found.arrays) check_unchanged(*array);
  for (const Origin* leaf : found.leaves) {
    if (!requires_grad(leaf->array)) refuse_changed(*leaf, "stopped requiring a gradient");
  }
  if (std::ranges::any_of(found.arrays, &Origin::is_torch)) Torch::required().check_mode();
  return found;
}

}  // namespace espalier::detail::python
