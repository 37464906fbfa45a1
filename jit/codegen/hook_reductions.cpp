// The part of `Hook` that writes reductions.
#include <algorithm>
#include <cmath>

#include "codegen/hook.hpp"
#include "core/text.hpp"

namespace espalier::detail::codegen {
namespace {

std::string start_of(const Reduce& node, const std::string& type) {
  if (!std::isinf(node.start)) return str(type, "(", static_cast<i64>(node.start), ")");
  return str(node.start < 0 ? "lowest<" : "highest<", type, ">()");
}

bool adds_floats(const Node& node) {
  return node.as<Reduce>()->is_sum() && is_floating(node.dtype);
}

/// The terms in each block of a sum across rows. A sparse matrix's product is bound by its
/// instructions, so it has long blocks, whose error is still below 1e-5.
int terms_per_block(const Reduce& node) {
  return node.summation == Summation::compensated ? 1 : node.rows->short_rows ? 256 : 32;
}

/// NVRTC issues an unrolled loop's loads together only if it knows the trip count beforehand.
/// Otherwise it leaves an exit branch between them, so each load waits for the one before.
std::string counted_header(const std::string& entry, const EntryRange& range, i64 stride) {
  return str("for (i64 ", entry, " = ", range.first, ", left = turns<", stride, ">(", entry, ", ",
             range.last, "); left > 0; --left, ", entry, " += ", stride, ") {");
}

}  // namespace

std::string Hook::folding_op(int step) {
  const Node& node = kernel_.program.node(step);
  return kernel_.op_name(*node.as<Reduce>()->op, node.dtype, node.dtype);
}

void Hook::return_statistic(int step) {
  measuring_ = step;
  const Reduce* fold = kernel_.program.node(step).as<Reduce>();
  Code::say(code_.root(),
            str("return ",
                fold != nullptr ? fold_columns(step, {.row = row_, .width = fold->source_width})
                                : value(step, {.row = row_}).text,
                ";"));
}

Var Hook::measured(int step, const Index& index) {
  if (statistics_ == nullptr || index.row.text != "r" || index.width != 1 || index.row_guard ||
      !statistics_->has(step))
    return {};
  const auto is_map = [&](int any) { return kernel_.program.node(any).as<Map>() != nullptr; };
  if (measuring_ < 0 || !is_map(measuring_))
    return code_.phrase(str("measured.", statistics_->name(step), "[nth]"), {});
  return is_map(step) ? Var{} : code_.phrase("measured." + statistics_->name(step), {});
}

Var Hook::kept_by_statistic(int step, const Index& index) {
  if (statistics_ == nullptr || index.row.text != "r" || index.row_guard || !can_carry(index))
    return {};
  const int reader = measuring_ >= 0 ? measuring_ : int(kernel_.program.steps.size());
  const Statistics::KeptRows* rows = statistics_->keep(step, index.width, reader);
  if (rows == nullptr) return {};
  return code_.phrase(str("measured.", rows->name, "[nth][", index.column, "]"), {index.column});
}

// A row's reductions are emitted before the pass that uses them, so that the pass can reuse the
// values that they loaded and computed. Hoisting alone would place them there too late for that.
void Hook::reduce_first(int step, const Index& row) {
  if (step < 0 || is_loaded(step) || measured(step, row) ||
      !reduced_first_.insert(row_key(step, row)).second)
    return;
  const Node& node = kernel_.program.node(step);
  if (node.as<Map>() != nullptr) {
    for (const int operand : kernel_.program.steps[step].operands) reduce_first(operand, row);
  } else if (const auto* gather = node.as<Gather>()) {
    if (gather->width != row.width || gather->uniform || is_loaded(source_of(step))) return;
    Index source = indexer_.follow_row(step, row).index;
    source.width = gather->source_width;
    reduce_first(source_of(step), source);
  } else if (const auto* reduce = node.as<Reduce>(); reduce && !reduce->rows && row.width == 1) {
    value(step, row);
  }
}

Var Hook::compute(int step, const Reduce& node, const Index& index) {
  const std::optional<Index> here = indexer_.reframe(index, node.rows ? node.source_width : 1);
  if (!here) return lane_by_lane(step, index);
  return node.rows ? reduce_rows(step, node, *here) : reduce_row(step, node, *here);
}

std::string Hook::start_fold(int step, i64 width, int lanes, const std::string& thread_group) {
  const Node& node = kernel_.program.node(step);
  const Reduce& fold = *node.as<Reduce>();
  const bool open = kernel_.fusion.is_open(width);
  if (!adds_floats(node)) {
    return str(open ? "open_fold<" : "fold<", folding_op(step), ", ", lanes, ">(",
               open ? kernel_.extent(width) + ", " : "", start_of(fold, registers(step)), ")");
  }
  const char* name = fold.summation == Summation::mean ? "row_mean<" : "row_sum<";
  return open ? str("open_", name, lanes, ">(", thread_group, ", ", kernel_.extent(width), ")")
              : str(name, width, ", ", lanes, ">(", thread_group, ")");
}

Var Hook::reduce_row(int step, const Reduce& node, const Index& index) {
  Index row = index.whole_row();
  row.width = node.source_width;
  Var& result = values_[row_key(step, row)];
  if (result && !result.scope->closed) return result;
  if (row.width == 1) return result = value(source_of(step), row);

  const std::string fold = fold_columns(step, row);
  return result = code_.let(
             'v', str(fold, ".total(", code_.scope_of({row.row, row.row_guard}).thread_group, ")"),
             {row.row, row.row_guard});
}

std::string Hook::fold_columns(int step, const Index& row) {
  reduce_first(source_of(step), row);
  Scope& scope = code_.scope_of({row.row, row.row_guard});
  // The statistics are little code, so their loop is unrolled, which lets several rows overlap.
  const bool unrolls = measuring_ >= 0 && !kernel_.fusion.is_open(row.width) &&
                       row.width <= i64{16} * kernel_.style.lanes;
  const Index inside = open_pass(scope, row, unrolls ? "unrolled" : "columns");
  std::string fold = code_.name('f');
  Scope& pass = *inside.loop;
  pass.preamble.push_back(str("auto ", fold, " = ",
                              start_fold(step, row.width, inside.lanes, scope.thread_group), ";"));
  Code::say(pass, str(fold, ".add(", inside.column, ", ", value(source_of(step), inside), ");"));
  if (step == measuring_) {
    // Computing a value may add to the list, so the loop goes over a copy.
    for (const auto& rows : std::vector(statistics_->kept())) {
      if (rows.statistic != step) continue;
      Code::say(pass, str("measured.", rows.name, "[nth].put(", inside.column, ", ",
                          value(rows.step, inside), ");"));
    }
  }
  Code::close(pass);
  return fold;
}

void Hook::EntryLoop::close() const {
  Code::close(body);
  if (&outermost != &body) Code::close(outermost);
}

Hook::EntryLoop Hook::open_entries(int step, Scope& scope, const Index& index,
                                   const std::string& acc, int thread_group, int groups_per_row) {
  const Node& node = kernel_.program.node(step);
  const i64 stride = i64{thread_group} * groups_per_row;
  EntryRange range = indexer_.entries(step, index);
  if (stride > 1) range.first += thread_group > 1 ? " + row.rank()" : " + thread_group_index(row)";

  Scope* around = &scope;
  if (!acc.empty() && adds_floats(node)) {
    const std::string blocks = code_.name('b');
    around = &code_.open(scope, "do {", str("} while (", blocks, ".next(", acc, "));"),
                         scope.thread_group);
    around->preamble.push_back(str("auto ", blocks, " = in_blocks<",
                                   terms_per_block(*node.as<Reduce>()) * stride, ">(", range.first,
                                   ", ", range.last, ", ", acc, ");"));
    range = {blocks + ".first", blocks + ".last"};
  }
  const std::string entry = code_.name('e');
  const std::string header = kernel_.unrolls_entries ? counted_header(entry, range, stride)
                                                     : for_header(entry, range, stride);
  Scope& body = code_.open(*around, header, "}", thread_group > 1 ? "alone" : scope.thread_group);
  if (kernel_.unrolls_entries) body.preamble.emplace_back("#pragma unroll 4");
  const Followed source = indexer_.follow_entry(step, index, {entry, &body});
  if (source.present) Code::say(body, str("if (!", source.present, ") continue;"));
  return {around == &scope ? body : *around, body, source.index};
}

// Folds whole rows into an array, so that each source row is visited once.
std::string Hook::fold_rows(int step, const Reduce& node, const Index& row) {
  Scope& scope = code_.scope_of({row.row, row.row_guard});
  Var& array = values_[row_key(step, row)];
  if (array && !array.scope->closed) return array.text;
  array = {code_.name('k'), &scope};

  const int groups_per_row = scope.thread_group == "row" ? kernel_.groups_per_row : 1;
  Code::say(scope, str("auto ", array, " = keep<", registers(step), ", ", row.width, ", ",
                       kernel_.lanes(row.width), ">(", scope.thread_group, ", ",
                       start_of(node, registers(step)), ");"));
  const EntryLoop loop = open_entries(step, scope, row, array.text, 1, groups_per_row);
  reduce_first(source_of(step), loop.source);
  // A sparse matrix's rows have enough entries to repay keeping the whole array in registers.
  const bool unrolls = node.rows->short_rows && row.width <= kernel_.style.register_floats * 3 / 4;
  const Index inside = open_pass(loop.body, loop.source, unrolls ? "unrolled" : "columns");
  const Var term = value(source_of(step), inside);
  // A maximum tests its first operand for NaN. If that is the term, the test need not wait for the
  // previous one.
  Code::say(*inside.loop, str(array, ".put(", inside.column, ", map<", folding_op(step), ">(", term,
                              ", ", array, "[", inside.column, "]));"));
  Code::close(*inside.loop);
  loop.close();
  if (groups_per_row > 1)
    Code::say(scope, str("combine_thread_groups<", folding_op(step), ", ", groups_per_row,
                         ">(row, ", array, ");"));
  return array.text;
}

bool Hook::is_elementwise(int step) const {
  for (std::set<int> pending{step}; !pending.empty();) {
    // Operands have lower numbers than their readers, so each step is visited once.
    const int last = pending.extract(std::prev(pending.end())).value();
    const Node& node = kernel_.program.node(last);
    if (is_loaded(last) || (node.as<Gather>() != nullptr && node.as<Gather>()->uniform)) continue;
    if (node.as<Map>() == nullptr) return false;
    for (const int operand : kernel_.program.steps[last].operands) {
      if (operand >= 0) pending.insert(operand);
    }
  }
  return true;
}

Var Hook::fold_elements(int step, const Index& index) {
  Scope& scope = code_.scope_of({index.row, index.row_guard});
  const std::string thread_group = kernel_.entry_threads > 1 ? scope.thread_group : "alone";
  const int lanes = kernel_.lanes(0);
  const auto [first, last] = indexer_.entries(step, index);
  const std::string fold = code_.name('f'), element = code_.name('e'), run = code_.name('c');
  const std::string header = str("elements<", lanes, ">(", thread_group, ", ", first, ", ", last,
                                 ", [&](i64 ", element, ", auto ", run, ") ES_INLINE {");
  Scope& loop = code_.open(scope, header, "});", "alone");
  loop.preamble.push_back(str("auto ", fold, " = ", start_fold(step, 0, lanes, thread_group), ";"));
  const Index flat{.row = {element, &loop}, .width = 0, .column = {run, &loop}, .lanes = lanes};
  Code::say(loop, str(fold, ".add(", run, ", ", value(source_of(step), flat), ");"));
  Code::close(loop);
  return code_.let('v', str(fold, ".total(", thread_group, ")"), {index.row, index.row_guard});
}

Var Hook::reduce_rows(int step, const Reduce& node, const Index& index) {
  if (const auto blocks = block_terms(step, node); blocks && !index.column_guard) {
    const Var acc{fold_blocks(step, *blocks, index.whole_row())};
    return code_.let('v', str("load(", acc, ", ", index.column, ")"),
                     {index.row, index.row_guard, index.column});
  }
  if (node.source_width == 1 && node.rows->few_rows && node.rows->consecutive() &&
      is_elementwise(source_of(step)))
    return fold_elements(step, index);
  if (can_carry(index) && code_.scope_of({index.row, index.row_guard}).thread_group ==
                              index.loop->parent->thread_group) {
    const std::string array = fold_rows(step, node, index.whole_row());
    return code_.phrase(str(array, "[", index.column, "]"), {index.column});
  }
  Scope& scope = code_.scope_of({index.row, index.column, index.row_guard, index.column_guard});
  Var result{code_.name('v'), &scope};
  Index outside = index;
  outside.loop = nullptr;
  const int thread_group = scope.thread_group == "row" ? kernel_.entry_threads : 1;
  const int groups_per_row = extent_ == Extent::window ? kernel_.groups_per_row : 1;
  Code::say(scope, str("auto ", result, " = spread_over(", index.column, ", ",
                       start_of(node, registers(step)), ");"));
  const EntryLoop loop =
      open_entries(step, scope, outside, result.text, thread_group, groups_per_row);
  Code::say(loop.body, str(result, " = map<", folding_op(step), ">(", result, ", ",
                           value(source_of(step), loop.source), ");"));
  loop.close();
  if (groups_per_row > 1)
    Code::say(scope, str("combine_thread_groups<", folding_op(step), ", ", groups_per_row,
                         ">(row, ", result, ");"));
  if (thread_group > 1)
    Code::say(scope, str(result, " = row.template combine<", folding_op(step), ">(", result, ");"));
  return result;
}

}  // namespace espalier::detail::codegen
