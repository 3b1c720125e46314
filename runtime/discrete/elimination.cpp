#include "discrete/elimination.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace stanc::discrete {
namespace {

/// In nodes, which take about 3 GB while compiling.
constexpr std::size_t kMostWork = 20'000'000;

/// What summing out one int leaves.
struct Message {
  Scope scope;
  /// The last int runs fastest.
  std::vector<Entry> entries;
};

/// All that reads an int, and no earlier one.
struct Bucket {
  /// Those that read it alone are the same in every row.
  std::vector<Clause> alone, with_others;
  std::vector<Message> messages;
  Site site = 0;
};

Entry total_of(const Row& row) {
  Entry total;
  std::vector<Real> terms;
  for (const Entry& entry : row.entries) {
    if (!entry.is_impossible()) terms.push_back(entry.log_weight);
    if (entry.error) total.error = entry.error;
  }
  total.log_weight = log_sum_exp(terms);
  if (!row.shared.is(0) && !terms.empty())
    total.log_weight = total.log_weight.is(0) ? row.shared : total.log_weight + row.shared;
  return total;
}

}  // namespace

/// One run of sum_out().
class Eliminator::Pass {
 public:
  Pass(Eliminator& owner, std::span<const Clause> clauses, const Scope& summed)
      : owner_(owner), ints_(owner.ints_), rows_(*owner.rows_) {
    Scopes& scopes = owner.scopes_;
    std::vector<Tie> ties;
    std::unordered_set<Scopes::Id> seen;
    for (const Clause& clause : clauses) {
      const Scope& scope = scopes.members(clause.node);
      if (!scope.empty() && seen.insert(scopes.of(clause.node)).second)
        ties.push_back({scope, site_of(clause)});
      if (clause.kind == Clause::Kind::Condition && owner.intervals_.reads_reals(clause.node))
        has_open_checks_.insert(scope.begin(), scope.end());
    }
    for (const Int each : summed) ties.push_back({{each}, 0});
    steps_ = choose_order(ints_, ties);
    buckets_.resize(steps_.size());
    for (std::size_t k = 0; k < steps_.size(); ++k) turns_[steps_[k].summed] = k;
    for (const Clause& clause : clauses) file(clause);
  }

  Real run(std::vector<Table>* tables) {
    double work = 0;
    for (std::size_t turn = 0; turn < steps_.size(); ++turn) work += least_work(turn);
    if (work > kMostWork) refuse();
    try {
      for (std::size_t turn = 0; turn < steps_.size(); ++turn) {
        Table table{steps_[turn], {}};
        eliminate(buckets_[turn], table);
        if (tables != nullptr) tables->push_back(std::move(table));
        buckets_[turn].messages = {};
      }
    } catch (const TooLarge&) {
      refuse();
    }
    return sum(totals_);
  }

 private:
  Site site_of(const Clause& clause) const { return owner_.graph_[clause.node.node()].site; }

  Bucket& bucket_of(const Scope& scope) {
    return buckets_[turns_.at(std::ranges::min(scope, {}, [&](Int each) { return turns_.at(each); }))];
  }

  void file(const Clause& clause) {
    const Scope& scope = owner_.scopes_.members(clause.node);
    if (scope.empty())
      return totals_.push_back(clause.weight == 1 ? clause.node : clause.weight * clause.node);
    Bucket& bucket = bucket_of(scope);
    (scope.size() == 1 ? bucket.alone : bucket.with_others).push_back(clause);
    if (clause.kind == Clause::Kind::Term || bucket.site == 0) bucket.site = site_of(clause);
  }

  double least_work(std::size_t turn) const {
    const auto& [summed, given] = steps_[turn];
    return ints_.combinations(given) *
           static_cast<double>(ints_.bounds[summed].size() + buckets_[turn].with_others.size());
  }

  [[noreturn]] void refuse() const {
    std::size_t worst = 0;
    for (std::size_t turn = 0; turn < steps_.size(); ++turn)
      worst = least_work(turn) > least_work(worst) ? turn : worst;
    Scope scope = steps_[worst].given;
    scope.insert(std::ranges::lower_bound(scope, steps_[worst].summed), steps_[worst].summed);
    throw TooManyValues{scope, buckets_[worst].site};
  }

  NanTerms nan_terms(std::span<const Clause> clauses) const {
    const auto may_hide_check = [&](const Clause& clause) {
      return clause.kind == Clause::Kind::Term && !owner_.intervals_(clause.node) &&
             std::ranges::any_of(owner_.scopes_.members(clause.node),
                                 [&](Int each) { return has_open_checks_.contains(each); });
    };
    return std::ranges::any_of(clauses, may_hide_check) ? NanTerms::Impossible : NanTerms::Kept;
  }

  /// The message at each value of `summed`, where the other ints have their `positions_`.
  std::vector<Entry> row_of(const Message& message, Int summed) const {
    std::size_t start = 0, stride = 0;
    for (const Int each : message.scope) {
      start = start * ints_.bounds[each].size() + (each == summed ? 0 : positions_.at(each));
      stride = each == summed ? 1 : stride * ints_.bounds[each].size();
    }
    std::vector<Entry> row(ints_.bounds[summed].size());
    for (std::size_t k = 0; k < row.size(); ++k) row[k] = message.entries[start + k * stride];
    return row;
  }

  void move_to(const Scope& scope, std::size_t combination) {
    for (auto each = scope.rbegin(); each != scope.rend(); ++each) {
      const IntBounds& bounds = ints_.bounds[*each];
      rows_.assign(*each, bounds.lowest + static_cast<int>(positions_[*each] = combination % bounds.size()));
      combination /= bounds.size();
    }
  }

  void eliminate(Bucket& bucket, Table& table) {
    const auto& [summed, given] = table.step;
    const auto keep = [&](const Row& row) {
      for (const Entry& entry : row.entries) table.log_weights.push_back(entry.log_weight);
      return total_of(row);
    };
    std::vector<std::vector<Entry>> others;
    for (Message& message : bucket.messages) {
      if (message.scope.size() == 1) others.push_back(std::move(message.entries));
    }
    current_site = bucket.site;
    Row alone = rows_.make(summed, bucket.alone, others, nan_terms(bucket.alone));
    totals_.push_back(std::exchange(alone.shared, 0.0));
    if (given.empty()) {
      const Entry total = keep(alone);
      if (total.error) throw *total.error;
      return totals_.push_back(total.log_weight);
    }

    const NanTerms nan = nan_terms(bucket.with_others);
    Message result{given, std::vector<Entry>(static_cast<std::size_t>(ints_.combinations(given)))};
    others = {std::move(alone.entries)};
    for (std::size_t combination = 0; combination < result.entries.size(); ++combination) {
      move_to(given, combination);
      others.resize(1);
      for (const Message& message : bucket.messages) {
        if (message.scope.size() > 1) others.push_back(row_of(message, summed));
      }
      result.entries[combination] = keep(rows_.make(summed, bucket.with_others, others, nan));
    }
    Bucket& next = bucket_of(given);
    next.messages.push_back(std::move(result));
    if (next.site == 0) next.site = bucket.site;
  }

  Eliminator& owner_;
  const Ints& ints_;
  RowMaker& rows_;
  std::vector<Step> steps_;
  std::vector<Bucket> buckets_;
  std::unordered_map<Int, std::size_t> turns_, positions_;
  /// The ints of checks that may fail at some points and hold at others.
  std::unordered_set<Int> has_open_checks_;
  std::vector<Real> totals_;
};

Eliminator::Eliminator(Graph& graph, const Ints& ints)
    : graph_(graph),
      ints_(ints),
      recorder_(graph),
      scopes_(graph, ints),
      intervals_(graph, ints),
      splitter_(graph, scopes_) {}

void Eliminator::add_terms(std::span<const Summand> sums, std::vector<Clause>& clauses) {
  for (const auto& [node, weight] : splitter_.split(sums))
    clauses.push_back({Clause::Kind::Term, node, weight});
}

void Eliminator::add_check(Real node, Domain domain, std::vector<Clause>& clauses) {
  if (domain != Domain::Any && scopes_.of(node) != Scopes::kNone && !lies_in(domain, intervals_(node)))
    clauses.push_back({Clause::Kind::Condition, node, 1, domain});
}

void Eliminator::add_block(NodeId block, std::vector<Clause>& clauses) {
  const BlockCall& call = graph_.block_call(block);
  const std::string name = call.block->name();
  if (call.abandoned || scopes_.of(Real::of_node(block)) == Scopes::kNone || is_pick(graph_, block) ||
      name.starts_with("product"))
    return;
  if (call.output_count > 0)
    return clauses.push_back({Clause::Kind::Condition, Real::of_node(block), 1, Domain::NonZero});
  if (name != "error check") return;
  const Real guard = graph_.operands(block)[0];
  std::vector<Real> others;
  for (const Summand& part : splitter_.split(std::vector<Summand>{{graph_.operands(block)[1]}})) {
    current_site = graph_[part.node.is_constant() || !guard.is(1) ? block : part.node.node()].site;
    const Real fails = select(guard, part.node, 0.0);
    if (scopes_.of(fails) == Scopes::kNone) {
      others.push_back(fails);
    } else if (const Known interval = intervals_(fails); !interval || interval->high > 0) {
      clauses.push_back({Clause::Kind::Error, fails});
      error_block_ = call.block.get();
    }
  }
  if (!others.empty()) stanc::call(call.block->clone(), std::vector{sum(others)}, 0);
}

Real Eliminator::sum_out(std::span<const Clause> clauses, const Scope& summed, std::vector<Table>* tables) {
  if (!rows_) {
    rows_.emplace(graph_, ints_, scopes_);
    recorder_.allow(kMostWork);
  }
  return Pass(*this, clauses, summed).run(tables);
}

std::optional<Real> Eliminator::record_open_errors() {
  if (rows_->open_errors().empty()) return std::nullopt;
  call(error_block_->clone(), std::vector{sum(rows_->open_errors())}, 0);
  return Real::of_node(graph_.block_calls().back().node);
}

}  // namespace stanc::discrete
