#include "data/gap_rewriting.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "eval/messages.hpp"
#include "eval/usage.hpp"
#include "graph/errors.hpp"
#include "io/data_set.hpp"
#include "types/front_end.hpp"
#include "types/walk.hpp"

namespace stanc {

using namespace checked;

namespace {

/// A checked program cannot be copied, but its text can be checked again.
std::shared_ptr<Program> copy_of(const Program& program) {
  std::vector<NamedText> files;
  for (const SourceFile& file : program.sources->files()) files.push_back({file.name, file.text});
  return std::const_pointer_cast<Program>(
      check_text(files.front().text, files.front().name, {.included = std::span(files).subspan(1)}).program);
}

class Rewriter {
 public:
  explicit Rewriter(Program& program) : program_(program) {}

  void add(const Gaps& gaps) {
    const Variable variable = program_.globals[gaps.slot];
    span_ = variable.span;
    const Slot data = declare(variable);
    for (Statement& statement : block(Origin::Data)) {
      if (declared_by(statement) == gaps.slot) std::get<Declaration>(statement.node).slot = data;
    }
    sources_[gaps.slot] = data;
    varying_.insert(gaps.slot);
    SizedType whole{variable.type};
    for (const int size : gaps.shape) whole.sizes.push_back(literal(size, Kind::Int));
    prefix_.push_back(
        statement(Declaration{gaps.slot, std::move(whole), boxed(expression(Read{data}, variable.type))}));
    program_.imputations.push_back({.data = data, .gaps = gaps.positions, .is_drawn = gaps.is_drawn});
    if (gaps.filling == Gaps::Filling::Parameters) add_cells(gaps, variable, program_.imputations.back());
  }

  void finish() {
    for (const std::vector<Statement>& statements : program_.blocks)
      walk(statements, {}, [this](const Expression& each) { take_sizes_from_data(each); });
    move_transformed_data();
    for (const Slot slot : varying_) {
      Variable& variable = program_.globals[slot];
      if (variable.origin > Origin::TransformedData) continue;
      variable.origin = Origin::TransformedParameters;
      variable.is_hidden = true;
    }
    check_declarations();
    std::vector<Statement>& transformed = block(Origin::TransformedParameters);
    transformed.insert(transformed.begin(), std::move_iterator(prefix_.begin()),
                       std::move_iterator(prefix_.end()));
  }

 private:
  std::vector<Statement>& block(Origin origin) {
    return program_.blocks.at(static_cast<std::size_t>(origin));
  }

  Slot declare(Variable variable) {
    program_.globals.push_back(std::move(variable));
    return static_cast<Slot>(program_.globals.size() - 1);
  }
  SiteId new_site() {
    program_.sites.push_back(span_);
    return static_cast<SiteId>(program_.sites.size() - 1);
  }
  Expression expression(auto node, Type type) {
    return {std::move(node), std::move(type), span_, new_site()};
  }
  Statement statement(auto node) { return {std::move(node), span_, new_site()}; }
  Expression literal(double value, Kind kind) { return expression(Literal{value}, {kind}); }
  static ExpressionPtr boxed(Expression value) { return std::make_unique<Expression>(std::move(value)); }
  Index index(std::size_t position) {
    return {Index::Form::Single, boxed(literal(static_cast<double>(position + 1), Kind::Int)), nullptr};
  }

  ExpressionPtr bounds(const std::vector<double>& values, Kind kind) {
    if (values.empty()) return nullptr;
    ArrayLiteral array;
    for (const double value : values) array.elements.push_back(literal(value, kind));
    return boxed(expression(std::move(array), {kind, 1}));
  }

  void add_cells(const Gaps& gaps, const Variable& variable, Imputation& imputation) {
    const Kind kind = variable.type.kind == Kind::Int ? Kind::Int : Kind::Real;
    const Slot cells = declare({variable.name, {kind, 1}, Origin::Parameters, span_});
    imputation.cells = cells;
    SizedType type{.type = {kind, 1}, .lower = bounds(gaps.lower, kind), .upper = bounds(gaps.upper, kind)};
    type.sizes.push_back(literal(static_cast<double>(gaps.positions.size()), Kind::Int));
    if (type.lower || type.upper) type.constraint = ConstraintKind::Bounds;
    block(Origin::Parameters).push_back(statement(Declaration{cells, std::move(type), nullptr}));

    for (std::size_t cell = 0; const std::uint32_t position : gaps.positions) {
      std::string& column = imputation.columns.emplace_back(variable.name);
      std::vector<Index> indices;
      for (int axis = 0; axis < gaps.shape.rank(); ++axis) {
        const std::size_t along = position / gaps.shape.without_first(axis + 1).count() % gaps.shape[axis];
        indices.push_back(index(along));
        column += fmt::format(".{}", along + 1);
      }
      Place place{gaps.slot, {}, {kind}, span_};
      if (!indices.empty()) place.path.emplace_back(std::move(indices));
      Indexing value{boxed(expression(Read{cells}, {kind, 1})), {}};
      value.indices.push_back(index(cell++));
      prefix_.push_back(statement(Assignment{std::move(place), expression(std::move(value), {kind})}));
    }
  }

  void take_sizes_from_data(const Expression& each) const {
    static const std::set<std::string> kSizes = {"cols", "dims", "num_elements", "rows", "size"};
    const auto* call = std::get_if<BuiltinCall>(&each.node);
    const auto* read = call != nullptr && kSizes.contains(call->name)
                           ? std::get_if<Read>(&call->arguments.front().node)
                           : nullptr;
    if (read != nullptr && sources_.contains(read->slot))
      const_cast<Read*>(read)->slot = sources_.at(read->slot);
  }

  bool reads_varying(const eval::Usage& usage) const {
    return std::ranges::any_of(usage.accesses,
                               [&](const eval::Access& access) { return varying_.contains(access.slot); });
  }

  /// A statement moves if it touches what varies. Then all that it writes varies, and so does anything that
  /// it reads and a later statement changes.
  void move_transformed_data() {
    std::vector<Statement>& statements = block(Origin::TransformedData);
    std::vector<eval::Usage> usages;
    std::map<Slot, std::size_t> last_writes;
    for (const Statement& each : statements) {
      for (const Slot slot : usages.emplace_back(eval::usage_of(program_, {&each, 1})).assigned)
        last_writes[slot] = usages.size() - 1;
    }
    const auto moves = [&](std::size_t k) {
      const std::optional<Slot> declared = declared_by(statements[k]);
      return reads_varying(usages[k]) || (declared && varying_.contains(*declared));
    };
    for (std::size_t known = 0; std::exchange(known, varying_.size()) != varying_.size();) {
      for (std::size_t k = 0; k < statements.size(); ++k) {
        if (!moves(k)) continue;
        if (const std::optional<Slot> declared = declared_by(statements[k])) varying_.insert(*declared);
        for (const eval::Access& access : usages[k].accesses) {
          if (last_writes.contains(access.slot) && last_writes[access.slot] >= k)
            varying_.insert(access.slot);
        }
      }
    }
    std::vector<Statement> staying;
    for (std::size_t k = 0; k < statements.size(); ++k) {
      if (moves(k) && usages[k].effects.draws) refuse(statements[k], "this draws random numbers");
      (moves(k) ? prefix_ : staying).push_back(std::move(statements[k]));
    }
    statements = std::move(staying);
  }

  void check_declarations() const {
    for (const Origin origin :
         {Origin::Data, Origin::Parameters, Origin::TransformedParameters, Origin::GeneratedQuantities}) {
      for (const Statement& each : program_.block(origin)) {
        const auto* declaration = std::get_if<Declaration>(&each.node);
        if (declaration == nullptr) continue;
        for (const Expression& size : declaration->type.sizes) {
          if (reads_varying(eval::usage_of(program_, size))) refuse(each, "this size must be fixed");
        }
        if (origin <= Origin::Parameters && reads_varying(eval::usage_of(program_, {&each, 1})))
          refuse(each, "this constraint must be fixed");
      }
    }
  }

  [[noreturn]] void refuse(const Statement& where, std::string_view what) const {
    throw EvaluationError(eval::describe_failure(
        program_, where, fmt::format("{}, but it depends on imputed cells. Give its value as data", what),
        nullptr));
  }

  Program& program_;
  /// Of the variable at hand, for all that is made for it.
  Span span_;
  std::vector<Statement> prefix_;
  /// The variables of the data and transformed data that depend on the gaps.
  std::set<Slot> varying_;
  /// For each imputed variable, its data.
  std::map<Slot, Slot> sources_;
};

}  // namespace

std::shared_ptr<Program> with_gaps(const Program& original, std::span<const Gaps> variables) {
  std::shared_ptr<Program> program = copy_of(original);
  Rewriter rewriter(*program);
  for (const Gaps& gaps : variables) rewriter.add(gaps);
  rewriter.finish();
  return program;
}

}  // namespace stanc
