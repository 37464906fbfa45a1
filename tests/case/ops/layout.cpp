// Indexing, joining, reshaping and reducing.
#include "case/ops.hpp"

namespace conformance {
namespace {

es::Slice slice_of(const Json& bounds) {
  es::Slice slice;
  if (!bounds.at(0).is_null()) slice.start = bounds.at(0).get<std::int64_t>();
  if (!bounds.at(1).is_null()) slice.stop = bounds.at(1).get<std::int64_t>();
  if (!bounds.at(2).is_null()) slice.step = bounds.at(2).get<std::int64_t>();
  return slice;
}

Value index(const Arguments& args) {
  const Json& which = args[1].as<Json>();
  return args[0].with_expression([&](const auto& x) {
    if (which.is_number()) return x[which.get<std::int64_t>()];
    if (which.is_array()) return x[which.get<std::vector<std::int64_t>>()];
    if (which.contains("mask")) return x[which.at("mask").get<std::vector<bool>>()];
    return x[slice_of(which.at("slice"))];
  });
}

Value cat(const Arguments& args) {
  return args[1].with_expression([&]<class Part>(const Part&) {
    std::vector<Part> parts;
    for (std::size_t i = 1; args.has(i); ++i) parts.push_back(args[i].as<Part>());
    return es::cat(parts, args[0].literal<int>());
  });
}

Value unbind(const Arguments& args) {
  return args[0].with_expression(
      [&](const auto& x) { return es::select(x, args[1].literal<int>(), args[2].literal<int>()); });
}

Value reshape(const Arguments& args) {
  return args[0].with_expression(
      [&](const auto& x) { return x.reshape(args[1].literal<std::vector<std::int64_t>>()); });
}

Value to_dense(const Arguments& args) {
  if (args[0].holds<Matrix>()) return args[0].as<Matrix>().to_dense();
  return args[0].with_rows([](const auto& x) { return x.to_dense(); });
}

Value seqlen(const Arguments& args) {
  return args[0].with_rows(
      [](const auto& x) { return es::Tensor(x.seqlen(), {x.items()}).to(x.device()); });
}

Value reduce(const Arguments& args) {
  return args[0].with_expression(
      [&](const auto& x) { return x.reduce(args.reduction(1), args[2].literal<int>()); });
}

Value global_pool(const Arguments& args) {
  return args[0].with_rows([&](const auto& x) { return es::global_pool(x, args.reduction(1)); });
}

Value prune(const Arguments& args) {
  return args[0].with_rows([&](const auto& x) { return es::prune(x, args[1].elements()); });
}

}  // namespace

OpTable layout_ops() {
  return {
      {"index", index},       {"cat", cat},       {"unbind", unbind}, {"reshape", reshape},
      {"to_dense", to_dense}, {"seqlen", seqlen}, {"reduce", reduce}, {"global_pool", global_pool},
      {"prune", prune}};
}

}  // namespace conformance
