#include "factors/variates.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "eval/interpreter.hpp"
#include "eval/usage.hpp"
#include "factors/density_calls.hpp"
#include "types/walk.hpp"

namespace stanc::factors {

using namespace checked;

namespace {

/// Null stands for the program's blocks.
using Owner = const Function*;
/// A variable, or with kResult the value that a function returns.
using Holder = std::pair<Owner, Slot>;
constexpr Slot kResult = UINT32_MAX;

struct Source {
  Owner owner;
  const Expression* expression;
};

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

class Flows {
 public:
  explicit Flows(const checked::Program& program) : program_(program) {
    std::set<FunctionIndex> functions;
    for (const Origin block : {Origin::TransformedParameters, Origin::Model}) {
      add(nullptr, program.block(block));
      for (const FunctionIndex index : eval::reachable_functions(program, program.block(block)))
        functions.insert(index);
    }
    for (const FunctionIndex index : functions) add(&program.functions[index], program.functions[index].body);
  }

  Variates variates() {
    std::set<Slot> of_densities, all;
    for (const auto& [call, part] : densities_) {
      visited_.clear();
      const std::vector<Slot> found = data_in({call.owner, &arguments_of(*call.expression).front()});
      all.insert(found.begin(), found.end());
      if (part == DensityCall::Part::Density) of_densities.insert(found.begin(), found.end());
    }
    return {{of_densities.begin(), of_densities.end()}, {all.begin(), all.end()}};
  }

 private:
  void add(Owner owner, std::span<const Statement> statements) {
    walk(
        statements, [&](const Statement& statement) { add_statement(owner, statement); },
        [&](const Expression& expression) { add_call(owner, expression); });
  }

  void add_statement(Owner owner, const Statement& statement) {
    const auto flow = [&](Slot slot, const Expression* value) {
      if (value != nullptr) sources_[{owner, slot}].push_back({owner, value});
    };
    const auto& node = statement.node;
    if (const auto* declaration = std::get_if<Declaration>(&node))
      flow(declaration->slot, declaration->initial.get());
    if (const auto* let = std::get_if<Let>(&node)) flow(let->slot, &let->value);
    if (const auto* assignment = std::get_if<Assignment>(&node))
      flow(assignment->place.slot, &assignment->value);
    if (const auto* loop = std::get_if<ForEach>(&node)) flow(loop->variable, &loop->container);
    if (const auto* exit = std::get_if<Return>(&node)) flow(kResult, exit->value.get());
  }

  void add_call(Owner owner, const Expression& call) {
    const std::optional<DensityName> name = density_name(program_, call);
    if (name && name->part != DensityCall::Part::MassBetween)
      densities_.push_back({{owner, &call}, name->part});

    const auto* user = std::get_if<UserCall>(&call.node);
    const auto* higher = std::get_if<HigherOrderCall>(&call.node);
    const bool is_sum = higher != nullptr && higher->name.starts_with("reduce_sum");
    if (user == nullptr && !is_sum && (higher == nullptr || higher->name != "map_rect")) return;
    const Function& callee = program_.functions[user != nullptr ? user->function : higher->callbacks.front()];
    const std::span<const Expression> arguments = arguments_of(call);
    for (Slot k = 0; k < arguments.size(); ++k) {
      // The grainsize gives way to the slice's two ends.
      if (!is_sum || k != 1)
        sources_[{&callee, is_sum && k > 1 ? k + 1 : k}].push_back({owner, &arguments[k]});
    }
  }

  bool has_container(std::span<const Slot> slots) const {
    return std::ranges::any_of(slots,
                               [&](Slot slot) { return !eval::is_scalar(program_.globals[slot].type); });
  }

  std::vector<Slot> data_in_all(Owner owner, std::span<const Expression> parts) {
    std::vector<Slot> found;
    for (const Expression& part : parts)
      std::ranges::copy(data_in({owner, &part}), std::back_inserter(found));
    return found;
  }

  std::vector<Slot> data_in(Holder holder) {
    if (holder.first == nullptr && program_.globals[holder.second].origin <= Origin::TransformedData)
      return {holder.second};
    std::vector<Slot> found;
    if (!visited_.insert(holder).second) return found;
    for (const Source& source : sources_[holder])
      std::ranges::copy(data_in(source), std::back_inserter(found));
    return found;
  }

  std::vector<Slot> data_in(Owner owner, const BuiltinCall& call, const Type& result) {
    if (call.arguments.empty() || is_one_of(call.name, {"size", "rows", "cols", "dims", "num_elements"}))
      return {};
    if (call.name.starts_with("append_")) return data_in_all(owner, call.arguments);
    const bool is_product = is_one_of(call.name, {"multiply", "elt_multiply"});
    // Beside a parameter, data are predictors.
    if (is_product && !std::ranges::all_of(call.arguments, &Expression::is_data)) return {};
    if (!is_product && !is_one_of(call.name, {"add", "subtract"})) {
      const bool is_size = call.arguments.front().type == Type{Kind::Int} && !eval::is_scalar(result);
      return is_size ? std::vector<Slot>() : data_in({owner, &call.arguments.front()});
    }
    std::vector<Slot> left = data_in({owner, &call.arguments.front()});
    if (has_container(left)) return left;
    std::vector<Slot> right = data_in({owner, &call.arguments.back()});
    return left.empty() || has_container(right) ? right : left;
  }

  std::vector<Slot> data_in(Source source) {
    const auto [owner, expression] = source;
    const auto& node = expression->node;
    if (const auto* read = std::get_if<Read>(&node)) return data_in(Holder{owner, read->slot});
    if (const auto* promotion = std::get_if<Promotion>(&node))
      return data_in({owner, promotion->operand.get()});
    if (const auto* indexing = std::get_if<Indexing>(&node)) return data_in({owner, indexing->base.get()});
    if (const auto* array = std::get_if<ArrayLiteral>(&node)) return data_in_all(owner, array->elements);
    if (const auto* row = std::get_if<RowLiteral>(&node)) return data_in_all(owner, row->elements);
    if (const auto* call = std::get_if<BuiltinCall>(&node)) return data_in(owner, *call, expression->type);
    if (const auto* call = std::get_if<UserCall>(&node))
      return data_in(Holder{&program_.functions[call->function], kResult});
    const auto* choice = std::get_if<Conditional>(&node);
    if (choice == nullptr) return {};
    std::vector<Slot> found = data_in({owner, choice->if_true.get()});
    std::ranges::copy(data_in({owner, choice->if_false.get()}), std::back_inserter(found));
    return found;
  }

  const checked::Program& program_;
  std::map<Holder, std::vector<Source>> sources_;
  std::vector<std::pair<Source, DensityCall::Part>> densities_;
  std::set<Holder> visited_;
};

}  // namespace

Variates find_variates(const checked::Program& program) { return Flows(program).variates(); }

}  // namespace stanc::factors
