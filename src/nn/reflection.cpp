#include "espalier/nn/reflection.hpp"

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "espalier/nn/conv.hpp"
#include "espalier/nn/norm.hpp"

namespace espalier::detail {
namespace {

template <class T>
nn::Named<T> distinct(const nn::Named<T>& all) {
  nn::Named<T> found;
  for (const auto& entry : all) {
    const auto same = [&](const auto& other) { return other.second.is(entry.second); };
    if (std::ranges::none_of(found, same)) found.push_back(entry);
  }
  return found;
}

template <class T>
std::vector<T> unnamed(const nn::Named<T>& named) {
  std::vector<T> cells;
  cells.reserve(named.size());
  for (const auto& entry : named) cells.push_back(entry.second);
  return cells;
}

}  // namespace

Mode::Mode(std::size_t size, CollectModule collect)
    : TrackedMember(size, collect), training_(std::make_shared<bool>(true)) {}

Mode::Mode(const Mode& other)
    : TrackedMember(other), training_(Cloning::counterpart(other.training_, [&] {
        return std::make_shared<bool>(*other.training_);
      })) {}

struct Collector::Search {
  struct Extent {
    std::string name;
    const void* object;
    std::size_t size;
  };

  Contents contents;
  std::set<const TrackedMember*> shown;
  std::vector<Extent> extents;
};

Contents Collector::contents_of(const Mode& module) {
  Search search;
  module.collect_(module, Collector(search));
  const nn::Named<Cell> listed = search.contents.cells();

  // An undeclared member is harmless if it holds no tensor, or only copies of declared ones.
  const auto check = [&](const std::string& owner, const Cell& cell) {
    const auto same = [&](const auto& entry) { return entry.second.is(cell); };
    if (!cell.defined() || std::ranges::any_of(listed, same)) return;
    fail(
        "module", owner.empty() ? "it" : str("its part '", owner, '\''), " holds a parameter or ",
        "buffer ", cell.shape(), " that would not be trained, moved or saved. List the member ",
        "that has it in BOOST_HANA_DEFINE_STRUCT; a lambda that captures it must become a module. ",
        "To leave it out on purpose, hold it by a pointer");
  };
  // Inner objects come first, so that the error names the nearest owner.
  while (!search.extents.empty()) {
    const Search::Extent extent = std::move(search.extents.back());
    search.extents.pop_back();
    for (const TrackedMember* member : TrackedMember::members_within(extent.object, extent.size)) {
      if (!search.shown.insert(member).second) continue;
      if (member->collect_ == nullptr) {
        check(extent.name, static_cast<const Cell&>(*member));
        continue;
      }
      Search inner;
      member->collect_(*member, Collector(inner));
      for (const auto& entry : inner.contents.cells()) check(extent.name, entry.second);
      // An undeclared module without parameters, such as dropout, still follows `train` and `eval`.
      std::ranges::copy(inner.contents.modes, std::back_inserter(search.contents.modes));
      search.shown.merge(inner.shown);
      for (const Search::Extent& part : inner.extents) {
        search.extents.push_back({extent.name, part.object, part.size});
      }
    }
  }
  return std::move(search.contents);
}

Collector Collector::operator/(const std::string& member) const {
  Collector inner = *this;
  inner.name_ = name_.empty() ? member : str(name_, '.', member);
  return inner;
}

void Collector::add(const Mode& mode) const {
  search_->shown.insert(&mode);
  search_->contents.modes.push_back(mode.training_);
}

void Collector::add(const nn::Parameter& parameter) const {
  search_->shown.insert(&parameter);
  if (parameter.defined()) search_->contents.parameters.emplace_back(name_, parameter);
}

void Collector::add(const nn::Buffer& buffer) const {
  search_->shown.insert(&buffer);
  if (buffer.defined()) search_->contents.buffers.emplace_back(name_, buffer);
}

void Collector::add_layer(const nn::BatchNorm* layer) const {
  search_->contents.counters.push_back(layer->num_batches_tracked);
}

void Collector::add_layer(const nn::SparseConv3d* layer) const {
  search_->contents.convolutions.emplace_back(
      name_, ConvLayer{layer->weight, layer->options.stride, layer->options.groups, false});
}

void Collector::add_layer(const nn::SparseConvTranspose3d* layer) const {
  search_->contents.convolutions.emplace_back(
      name_, ConvLayer{layer->weight, layer->options.stride, layer->options.groups, true});
}

void Collector::add_layer(const nn::SparseInverseConv3d* layer) const {
  search_->contents.convolutions.emplace_back(
      name_, ConvLayer{layer->weight, std::nullopt, layer->groups, true});
}

void Collector::add_extent(const void* object, std::size_t size) const {
  search_->extents.push_back({name_, object, size});
}

nn::Named<Cell> Contents::cells() const {
  nn::Named<Cell> all(parameters.begin(), parameters.end());
  all.insert(all.end(), buffers.begin(), buffers.end());
  return all;
}

nn::Named<nn::Parameter> Contents::named_parameters() const { return distinct(parameters); }
nn::Named<nn::Buffer> Contents::named_buffers() const { return distinct(buffers); }

std::vector<nn::Parameter> Contents::unnamed_parameters() const {
  return unnamed(named_parameters());
}
std::vector<nn::Buffer> Contents::unnamed_buffers() const { return unnamed(named_buffers()); }

void Contents::train(bool training) const {
  for (const std::shared_ptr<bool>& mode : modes) *mode = training;
}

void Contents::check_apart_from(const Contents& original) const {
  const nn::Named<Cell> theirs = original.cells(), own = cells();
  for (std::size_t i = 0; i < std::min(own.size(), theirs.size()); ++i) {
    if (!own[i].second.is(theirs[i].second)) continue;
    fail("clone", '\'', own[i].first,
         "' is behind a pointer, so the clone would share it: hold its module by value, in a "
         "std::optional or in an nn::Module");
  }
}

void Contents::convert(std::optional<Device> device, std::optional<DType> dtype) const {
  if (dtype && !is_floating(*dtype)) {
    fail("to", "a module's dtype must be floating-point, but is ", *dtype);
  }
  for (const auto& [name, cell] : cells()) {
    cell.convert({is_floating(cell.dtype()) ? dtype.value_or(cell.dtype()) : cell.dtype(),
                  device.value_or(cell.device())});
  }
}

}  // namespace espalier::detail
