#include "case/program.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "case/ops.hpp"

namespace conformance {
namespace {

constexpr std::string_view kFeats = ".feats";

/// The sparse or variable-length tensor whose parts are stored under `name`.
Value assemble(const es::Safetensors& file, const std::string& name, const es::Tensor& feats) {
  if (file.tensors.contains(name + ".lengths")) {
    return es::VarLenTensor(feats, file.at(name + ".lengths").to_vector<std::int64_t>());
  }
  es::Declared declared;
  if (file.tensors.contains(name + ".grid")) {
    const std::vector<int> grid = file.at(name + ".grid").to_vector<int>();
    declared.grid = es::Int3(grid.at(0), grid.at(1), grid.at(2));
  }
  return es::SparseTensor(feats, file.at(name + ".coords").to(feats.device()), declared);
}

const Value& look_up(const Scope& scope, const std::string& name) {
  const auto found = scope.find(name);
  if (found == scope.end()) throw BadCase("unknown name '" + name + "'");
  return found->second;
}

Value interpret(const Json& term, Environment& environment) {
  if (term.is_string() && term.get<std::string>().starts_with('$')) {
    return look_up(environment.scope, term.get<std::string>().substr(1));
  }
  if (!term.is_object() || !term.contains("op")) return Value(term);

  static const OpTable ops = all_ops();
  const auto name = term.at("op").get<std::string>();
  const auto op = ops.find(name);
  if (op == ops.end()) throw BadCase("unknown op '" + name + "'");
  std::vector<Value> arguments;
  for (const Json& argument : term.at("args"))
    arguments.push_back(interpret(argument, environment));
  return op->second(Arguments(std::move(arguments), environment));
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

using Tensors = std::map<std::string, es::Tensor>;

Tensors evaluate(const std::vector<std::string>& returned, const Scope& scope) {
  std::vector<std::string> names;
  std::vector<Dense> expressions;
  for (const std::string& name : returned) {
    for (const auto& [suffix, part] : parts_of(look_up(scope, name))) {
      names.push_back(name + suffix);
      expressions.push_back(part);
    }
  }
  const std::vector<es::Tensor> evaluated = es::eval(expressions);
  Tensors tensors;
  for (std::size_t i = 0; i < names.size(); ++i) tensors[names[i]] = evaluated[i];
  return tensors;
}

/// Adds the gradients of half the sum of the squares of the result called `name`.
void add_gradients(Tensors& results, const std::string& name, const Tensors& leaves) {
  const std::string key = results.contains(name + ".feats")    ? name + ".feats"
                          : results.contains(name + ".values") ? name + ".values"
                                                               : name;
  const es::Tensor loss = es::sum(es::square(results.at(key).float32())) / 2;
  loss.backward();
  for (const auto& [input, leaf] : leaves) {
    if (!leaf.grad().defined()) throw BadCase("no gradient reached '" + input + "'");
    results["grad." + input] = leaf.grad();
    leaf.zero_grad();
  }
}

}  // namespace

Environment read_inputs(const es::Safetensors& file, const Json& program, es::Device device) {
  Environment inputs{device};
  for (const std::string& name : program.value("grad", std::vector<std::string>())) {
    inputs.leaves[name] = file.at(name).to(device).requires_grad_();
  }
  for (const auto& [name, stored] : file.tensors) {
    const es::Tensor tensor =
        inputs.leaves.contains(name) ? inputs.leaves[name] : stored.to(device);
    inputs.scope.emplace(name, tensor);
    if (name.ends_with(kFeats)) {
      const std::string whole = name.substr(0, name.size() - kFeats.size());
      inputs.scope.emplace(whole, assemble(file, whole, tensor));
    }
  }
  return inputs;
}

es::Safetensors answer(const Json& program, Environment environment) {
  for (const Json& binding : program.at("let")) {
    environment.scope.insert_or_assign(binding.at(0).get<std::string>(),
                                       interpret(binding.at(1), environment));
  }
  const auto returned = program.at("return").get<std::vector<std::string>>();
  Tensors results = evaluate(returned, environment.scope);
  if (!environment.leaves.empty()) add_gradients(results, returned.at(0), environment.leaves);

  es::Safetensors file;
  for (const auto& [name, tensor] : results) file.tensors[name] = tensor.cpu();
  return file;
}

}  // namespace conformance
