#include "case/program.hpp"

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "case/ops.hpp"

namespace conformance {
namespace {

constexpr std::string_view kFeats = ".feats";

/// The sparse or variable-length tensor whose parts are stored under `name`.
Value assemble(const es::Safetensors& file, const std::string& name, es::Device device) {
  const es::Tensor feats = file.at(name + ".feats").to(device);
  if (file.tensors.contains(name + ".lengths")) {
    return es::VarLenTensor(feats, file.at(name + ".lengths").to_vector<std::int64_t>());
  }
  es::Declared declared;
  if (file.tensors.contains(name + ".grid")) {
    const std::vector<int> grid = file.at(name + ".grid").to_vector<int>();
    declared.grid = es::Int3(grid.at(0), grid.at(1), grid.at(2));
  }
  return es::SparseTensor(feats, file.at(name + ".coords").to(device), declared);
}

const Value& look_up(const Scope& scope, const std::string& name) {
  const auto found = scope.find(name);
  if (found == scope.end()) throw BadCase("unknown name '" + name + "'");
  return found->second;
}

Value interpret(const Json& term, const Scope& scope, es::Device device) {
  if (term.is_string() && term.get<std::string>().starts_with('$')) {
    return look_up(scope, term.get<std::string>().substr(1));
  }
  if (!term.is_object() || !term.contains("op")) return Value(term);

  static const OpTable ops = all_ops();
  const auto name = term.at("op").get<std::string>();
  const auto op = ops.find(name);
  if (op == ops.end()) throw BadCase("unknown op '" + name + "'");
  std::vector<Value> arguments;
  for (const Json& argument : term.at("args"))
    arguments.push_back(interpret(argument, scope, device));
  return op->second(Arguments(std::move(arguments), scope, device));
}

/// A value's tensors in a file, by what follows its name.
using Parts = std::map<std::string, Dense>;

Parts parts_of(const Matrix& given) {
  using enum es::SparseLayout;
  const Matrix m = given.is_coalesced() ? given : given.coalesce();
  if (m.layout() == coo) return {{".indices", m.indices()}, {".values", m.values()}};
  const bool by_rows = m.layout() == csr || m.layout() == bsr;
  return {{".offsets", by_rows ? m.crow_indices() : m.ccol_indices()},
          {".indices", by_rows ? m.col_indices() : m.row_indices()},
          {".values", m.values()}};
}

Parts parts_of(const Value& value) {
  if (value.holds<Matrix>()) return parts_of(value.as<Matrix>());
  if (value.holds<Masked>()) {
    return {{".values", value.as<Masked>().values()}, {".mask", value.as<Masked>().mask()}};
  }
  if (value.holds<Sparse>()) {
    return {{".feats", value.elements()}, {".coords", value.as<Sparse>().coords()}};
  }
  if (value.holds<VarLen>()) {
    const VarLen& ragged = value.as<VarLen>();
    return {{".feats", value.elements()},
            {".lengths", es::Tensor(ragged.seqlen(), {ragged.items()}).to(ragged.device())}};
  }
  return {{"", value.as<Dense>()}};
}

}  // namespace

Scope read_inputs(const es::Safetensors& file, es::Device device) {
  Scope inputs;
  for (const auto& [name, tensor] : file.tensors) {
    inputs.emplace(name, tensor.to(device));
    if (name.ends_with(kFeats)) {
      const std::string whole = name.substr(0, name.size() - kFeats.size());
      inputs.emplace(whole, assemble(file, whole, device));
    }
  }
  return inputs;
}

Scope build(const Json& program, Scope scope, es::Device device) {
  if (program.contains("grad")) throw BadCase("the runner computes no gradients");
  for (const Json& binding : program.at("let")) {
    scope.insert_or_assign(binding.at(0).get<std::string>(),
                           interpret(binding.at(1), scope, device));
  }
  Scope results;
  for (const auto& name : program.at("return").get<std::vector<std::string>>()) {
    results.emplace(name, look_up(scope, name));
  }
  return results;
}

es::Safetensors evaluate(const Scope& results) {
  std::vector<std::string> names;
  std::vector<Dense> expressions;
  for (const auto& [name, value] : results) {
    for (const auto& [suffix, part] : parts_of(value)) {
      names.push_back(name + suffix);
      expressions.push_back(part);
    }
  }
  const std::vector<es::Tensor> tensors = es::eval(expressions);

  es::Safetensors answer;
  for (std::size_t i = 0; i < names.size(); ++i) answer.tensors[names[i]] = tensors[i].cpu();
  return answer;
}

}  // namespace conformance
