// The part of `Hook` that writes the sums of ir/blocks.hpp for the CPU.
#include "codegen/hook.hpp"
#include "core/text.hpp"

namespace espalier::detail::codegen {

std::optional<BlockTerms> Hook::block_terms(int step, const Reduce& node) const {
  // The accumulators are on the stack.
  constexpr i64 kMostAccumulators = 1 << 15;
  const Program& program = kernel_.program;
  const auto computed = [&](int other) {
    return other >= 0 && !is_loaded(other) && is_floating(program.node(other).dtype);
  };
  if (!kernel_.style.tiles_blocks || kernel_.fusion.is_open(node.source_width) ||
      node.rows->kind != Relation::Kind::csr || node.rows->partial || !node.is_sum() ||
      node.source_width > kMostAccumulators || !computed(source_of(step))) {
    return {};
  }
  const Map* terms = program.node(source_of(step)).as<Map>();
  const auto& factors = program.steps[source_of(step)].operands;
  if (terms == nullptr || terms->op->id != scalar_ops::mul.id || terms->rounds ||
      !computed(factors[0]) || !computed(factors[1])) {
    return {};
  }
  const Gather *block = program.node(factors[0]).as<Gather>(),
               *dense = program.node(factors[1]).as<Gather>();
  if (block == nullptr || dense == nullptr || block->rows || !dense->rows || dense->rows->partial)
    return {};
  const i64 block_k = node.rows->span, rows = std::max<i64>(block->source_width / block_k, 1);
  const BlockTerms shape{rows, block_k, node.source_width / rows};
  const auto is = [&](const Gather& gather, i64 source_width, const AffineMap& columns) {
    return gather.width == shape.size() && gather.source_width == source_width &&
           gather.columns == columns;
  };
  const bool fits = rows * shape.width == node.source_width &&
                    is(*block, rows * block_k, shape.of_block()) &&
                    is(*dense, block_k * shape.width, shape.of_dense());
  return fits ? std::optional(shape) : std::nullopt;
}

std::string Hook::write_reader(Scope& scope, int step, Index index) {
  std::string name = code_.name('f');
  const std::string column = code_.name('c');
  Scope& body = code_.open(scope, str("const auto ", name, " = [&](auto ", column, ") ES_INLINE {"),
                           "};", "alone");
  index.column = {column, &body};
  Code::close(body, value(step, index).text);
  return name;
}

std::string Hook::fold_blocks(int step, const BlockTerms& shape, const Index& row) {
  Scope& scope = code_.scope_of({row.row, row.row_guard});
  Var& array = values_[row_key(step, row)];
  if (array && !array.scope->closed) return array.text;
  const std::string acc = code_.name('k'), tile = code_.name('t'), entry = code_.name('e');
  array = {acc + ".acc", &scope};

  Scope& tiles = code_.open(scope, str(acc, ".fold([&](auto& ", tile, ") ES_INLINE {"), "});",
                            scope.thread_group);
  tiles.preamble.push_back(str("BlockAccumulators<", shape.rows, ", ", shape.block_k, ", ",
                               shape.width, "> ", acc, ";"));
  Scope& loop = code_.open(tiles, for_header(entry, indexer_.entries(step, row), shape.block_k),
                           "}", scope.thread_group);
  const Var first = indexer_.follow_entry(step, row, {entry, &loop}).index.row;
  const Var block = code_.let('i', str("i64(u64(", first, ") / ", shape.block_k, ")"), {first});

  const auto& factors = kernel_.program.steps[source_of(step)].operands;
  const std::string of_block = write_reader(loop, source_of(factors[0]),
                                            {.row = block, .width = shape.rows * shape.block_k});
  Index dense = indexer_.follow_row(factors[1], {.row = block}).index;
  dense.width = shape.block_k * shape.width;
  dense.lanes = kernel_.lanes(shape.width);
  dense.aligned = shape.width % dense.lanes == 0;
  const std::string of_dense = write_reader(loop, source_of(factors[1]), dense);
  Code::say(loop, str(tile, ".add(", of_block, ", ", of_dense, ");"));
  Code::close(loop);
  Code::close(tiles);
  return array.text;
}

}  // namespace espalier::detail::codegen
