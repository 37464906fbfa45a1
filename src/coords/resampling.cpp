#include "coords/resampling.hpp"

#include <numeric>

#include "coords/neighbors.hpp"
#include "core/release.hpp"
#include "core/text.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

kernels::AxisSpan span_of(const Window& window, const std::optional<Int3>& grid, int axis) {
  const bool transposed = window.mode == Window::Mode::transposed;
  const int kernel = window.kernel[axis], stride = window.stride[axis],
            dilation = window.dilation[axis];
  const int period = transposed ? 1 : stride / std::gcd(stride, dilation);
  return {.kernel = kernel,
          .stride = stride,
          .padding = window.padding[axis],
          .dilation = dilation,
          .period = period,
          .choices = static_cast<int>(ceil_div(kernel, period)),
          .step = transposed ? dilation : -period * dilation / stride,
          .limit = grid ? (*grid)[axis] : 0,
          .transposed = transposed};
}

/// Whether each source has a block of outputs to itself, of which a grid clips none.
bool has_own_blocks(const Window& window, bool has_grid) {
  if (window.mode != Window::Mode::transposed) return false;
  for (int axis = 0; axis < 3; ++axis) {
    if (i64{window.kernel[axis] - 1} * window.dilation[axis] >= window.stride[axis]) return false;
    if (has_grid && window.padding[axis] > 0) return false;
  }
  return true;
}

GroupedVoxels placed_outputs(const Voxels& source, const kernels::Candidates& all) {
  const Device device = source.device();
  const i64 count = source.rows() * all.per_row(), run = runtime::run_length(device);
  const auto table = [&](i64 size) { return runtime::allocate<int>(device, size); };
  GroupedVoxels result{.item_offsets = source.layout()->offsets(),
                       .coords = runtime::allocate<kernels::Voxel>(device, count),
                       .groups = {count, table(count + 1), table(count), false},
                       .group_of = table(count)};
  for (i64& offset : result.item_offsets) offset *= all.per_row();
  runtime::run_task(
      device, ceil_div(source.rows(), run),
      kernels::PlaceOutputs{all, source.entries()->as<kernels::Entry>(), source.rows(), run,
                            result.coords->as<kernels::Voxel>(), result.groups.offsets->as<int>(),
                            result.groups.members->as<int>(), result.group_of->as<int>()},
      run * all.per_row());
  return result;
}

GroupedVoxels sorted_outputs(const Voxels& source, const kernels::Candidates& all) {
  const Device device = source.device();
  const i64 count = source.rows() * all.per_row(), items = source.layout()->items();
  BufferPtr entries = runtime::allocate<kernels::Entry>(device, count);
  runtime::run_task(device, source.rows(),
                    kernels::WindowEntries{all, int(items), entries->as<kernels::Entry>()},
                    all.per_row());
  return group_by_voxel(std::move(entries), count, items, all.per_row());
}

}  // namespace

Voxels::Facts facts_after(std::string_view op, const Voxels& source, const Window& window) {
  const std::optional<Int3> grid = window.grid_after(op, source.grid());
  std::optional<Bounds> hull = window.hull_after(source.facts().hull, grid);
  if (!hull) hull = window.hull_after(source.bounds(), grid);
  if (!hull) {
    fail(op, "the voxels from ", source.bounds().lowest, " to ", source.bounds().highest,
         " would lead beyond the limit of ±", kMaxCoordinate, " (", window, ")");
  }
  return {grid, *hull};
}

Level step_down(std::string_view op, const CoordSet& coord_set, const Window& window) {
  const Resampling& maps = coord_set.voxels().resampled(op, window);
  return {coord_set.through(window, maps.voxels()), &maps};
}

Level step_up(const CoordSet& coord_set) {
  CoordSetPtr finer = coord_set.parent().finer->to(coord_set.layout().device());
  const Resampling& maps = finer->voxels().resampled("upsample", coord_set.parent().window);
  return {std::move(finer), &maps};
}

Resampling::Resampling(std::string_view op, const Voxels& source, const Window& window)
    : window_(window),
      source_(source.coords()),
      device_(source.device()),
      source_rows_(source.rows()) {
  Voxels::Facts facts = facts_after(op, source, window);
  facts.sorted = true;
  grid_ = facts.grid;

  const kernels::Candidates all = candidates();
  const i64 per_row = i64{all.x.choices} * all.y.choices * all.z.choices;
  if (per_row > kMaxRows / std::max<i64>(source_rows_, 1)) {
    fail(op, source_rows_, " rows with ", per_row, " outputs each are more than the limit of ",
         kMaxRows);
  }
  GroupedVoxels grouped = source_rows_ > 0 && has_own_blocks(window, grid_.has_value())
                              ? placed_outputs(source, all)
                              : sorted_outputs(source, all);

  auto layout = std::make_shared<Layout>(device_, std::move(grouped.item_offsets),
                                         source.layout()->generation());
  voxels_ = std::make_shared<Voxels>(layout, std::make_shared<Coords>(grouped.coords), facts);
  groups_ = grouped.groups;
  output_of_ = grouped.group_of;
  ++counters.map_builds;
}

Resampling::~Resampling() { release(std::move(voxels_)); }

kernels::Candidates Resampling::candidates() const {
  return {source_->voxels(), span_of(window_, grid_, 0), span_of(window_, grid_, 1),
          span_of(window_, grid_, 2)};
}

ir::RelationPtr Resampling::taps(bool backward) const {
  const i64 count = window_.kernel.volume(), rows = backward ? source_rows_ : voxels_->rows();
  const ir::Tables& tables = taps_[backward].get([&] {
    const BufferPtr table = runtime::filled(device_, count * rows, -1);
    const kernels::Candidates all = candidates();
    runtime::run_task(
        device_, source_rows_,
        kernels::WindowTable{all, output_of_->as<int>(), rows, backward, table->as<int>()},
        all.per_row());
    return device_.is_cuda() ? ordered_by_mask(*table, rows, window_.kernel) : ir::Tables{table};
  });
  return ir::table_relation(tables, count);
}

BufferPtr Resampling::find_parents(bool as_slots) const {
  BufferPtr table = runtime::allocate<int>(device_, source_rows_);
  runtime::run_task(
      device_, source_rows_,
      kernels::FindParents{candidates(), output_of_->as<int>(), as_slots, table->as<int>()});
  return table;
}

ir::RelationPtr Resampling::parents() const {
  if (may_lack_parent())
    return ir::table_relation(parents_.get([&] { return find_parents(false); }), true);
  // A membership relation lets a kernel iterate by group, which has too little parallelism if the
  // groups are long.
  constexpr i64 kLongestGroup = 64;
  return window_.stride.volume() <= kLongestGroup
             ? ir::membership_relation(output_of_, groups_.relation())
             : ir::table_relation(output_of_, false);
}

ir::RelationPtr Resampling::slots(std::string_view op) const {
  if (window_.stride.volume() > kMaxRows / std::max<i64>(voxels_->rows(), 1)) {
    fail(op, voxels_->rows(), " rows with ", window_.stride.volume(),
         " children each are more than the limit of ", kMaxRows);
  }
  return ir::table_relation(slots_.get([&] { return find_parents(true); }), may_lack_parent(),
                            ir::Readers::one);
}

const BufferPtr& Resampling::children(std::string_view op) const {
  return children_.get([&] {
    const BufferPtr slot_of = slots(op)->tables().sources;
    BufferPtr table = runtime::filled(device_, voxels_->rows() * window_.stride.volume(), -1);
    runtime::run_task(device_, source_rows_,
                      kernels::InvertTable{slot_of->as<int>(), table->as<int>()});
    return table;
  });
}

std::size_t Resampling::bytes() const {
  std::size_t total = groups_.offsets->bytes + groups_.members->bytes + output_of_->bytes +
                      bytes_of(parents_) + bytes_of(slots_) + bytes_of(children_);
  for (const Once<ir::Tables>& table : taps_) total += table.ready() ? table.peek()->bytes() : 0;
  return total;
}

}  // namespace espalier::detail
