#include "stdlib/accuracy/subjects.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>

#include "distributions/distribution.hpp"
#include "distributions/random.hpp"

namespace stanc {
namespace {

using Point = std::vector<double>;

bool chance(Rng& rng, double probability) { return rng.uniform() < probability; }
double sign(Rng& rng) { return chance(rng, 0.5) ? 1 : -1; }
double decades(Rng& rng, double low, double high) {
  return std::pow(10, std::lerp(low, high, rng.uniform()));
}

double positive(Rng& rng) { return chance(rng, 0.4) ? decades(rng, -1, 3) : decades(rng, -8, 17); }
double any_real(Rng& rng) { return sign(rng) * (chance(rng, 0.5) ? decades(rng, -1, 1.4) : positive(rng)); }
double count(Rng& rng) {
  return std::floor(chance(rng, 0.4) ? decades(rng, -0.3, 2.5) : decades(rng, 0, 9.3));
}
double probability(Rng& rng) {
  const double small = 1 / (1 + positive(rng));
  return chance(rng, 0.5) || small < 1e-15 ? small : 1 - small;
}

/// A number of standard deviations: in the bulk, or in a near or a far tail.
double deviation(Rng& rng) { return random::normal(rng) * (chance(rng, 0.5) ? 1 : decades(rng, 0, 2.5)); }
/// Something like a gamma variate of this shape.
double near(Rng& rng, double shape) {
  return shape * std::exp(std::clamp(deviation(rng) / std::sqrt(1 + shape), -30.0, 30.0));
}

double draw_parameter(Rng& rng, const Distribution& distribution, const Parameter& parameter) {
  if (!parameter.types.ends_with("reals")) return count(rng);
  if (demands(parameter.domain, Domain::Probability) || (parameter.rng_types == "reals"))
    return probability(rng);
  if (demands(parameter.domain, Domain::NonNegative)) return positive(rng);
  // An angle of many turns has lost its digits.
  return distribution.name == "von_mises" ? sign(rng) * decades(rng, -8, 1) : any_real(rng);
}

double anywhere_in(Rng& rng, double lowest, double highest, bool is_discrete) {
  if (std::isinf(lowest)) return any_real(rng);
  if (std::isinf(highest)) return lowest + (is_discrete ? count(rng) : positive(rng));
  return std::lerp(lowest, highest, probability(rng));
}

/// A draw, moved by a multiple of its distance from another, on the log scale where it is positive.
double near_a_draw(Rng& rng, const Distribution& distribution, const double* parameters) {
  if (distribution.name == "binomial_logit")
    return near(rng, parameters[0] * inv_logit(parameters[1]).constant());
  const double first = distribution.sample(parameters, rng);
  const double second = distribution.sample(parameters, rng);
  const double stretch = deviation(rng);
  const double y = first > 0 && second > 0 && chance(rng, 0.5) ? first * std::pow(first / second, stretch)
                                                               : first + stretch * (first - second);
  return distribution.name == "von_mises" ? std::remainder(y, 2 * M_PI) : y;
}

/// The variate comes first. Points that are not inside the support, or not of a sensible size, are drawn
/// again.
Point draw_for(Rng& rng, const Distribution& distribution, double largest_count) {
  const bool is_discrete = distribution.variate.is_discrete;
  while (true) {
    Point point(1);
    for (const Parameter& parameter : distribution.parameters())
      point.push_back(draw_parameter(rng, distribution, parameter));
    const std::vector<Real> parameters(point.begin() + 1, point.end());
    const Support support = distribution.variate.support(parameters.data());
    const double lowest = support.lowest.constant();
    const double highest = support.highest.constant();
    double& y = point[0];
    y = chance(rng, 0.25) ? anywhere_in(rng, lowest, highest, is_discrete)
                          : near_a_draw(rng, distribution, point.data() + 1);
    if (is_discrete) y = std::round(y) + 0.0;
    // The scale is then below the location's last digit, and the reference's own step.
    if (std::isinf(lowest) && std::ranges::count(point, y) > 1) continue;
    if (is_discrete ? y >= lowest && y <= std::min(highest, largest_count)
                    : y > lowest && y < highest && std::abs(std::log10(std::abs(y))) < 40)
      return point;
  }
}

/// `kinds` has a letter for each argument: an int, a real, 3 ints (I), a vector of 2 (v) or 3 (V), a simplex
/// as 3 weights (W), or the lower triangle of a matrix that is symmetric (s, S) or triangular (t, T), of size
/// 2 or 3.
Subject shaped(const std::string& kinds, std::function<Point(Rng&)> draw, bool is_log_scale = true) {
  static const std::map<char, std::size_t> kSizes = {{'i', 1}, {'r', 1}, {'I', 3}, {'v', 2}, {'V', 3},
                                                     {'W', 3}, {'s', 3}, {'t', 3}, {'S', 6}, {'T', 6}};
  const auto argument = [](char kind, Reals x) -> Value {
    std::vector<Real> reals(x.begin(), x.end());
    if (kind == 'i' || kind == 'r') return kind == 'i' ? Value::integer(x[0]) : Value(x[0]);
    if (kind == 'I') return {Kind::Int, {3}, reals};
    if (kind == 'W')
      for (Real& share : reals) share /= sum(x);
    if (kind == 'v' || kind == 'V' || kind == 'W') return Value::vector(reals);
    const int size = x.size() == 3 ? 2 : 3;
    reals.clear();
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j < size; ++j) {
        const int row = std::max(i, j);
        reals.push_back(j > i && std::tolower(kind) == 't' ? Real(0.0)
                                                           : x[row * (row + 1) / 2 + std::min(i, j)]);
      }
    }
    return {Kind::Matrix, {size, size}, reals};
  };
  std::vector<bool> is_real;
  for (const char kind : kinds) is_real.resize(is_real.size() + kSizes.at(kind), std::tolower(kind) != 'i');
  const auto arguments = [kinds, argument](Reals point) {
    std::vector<Value> values;
    for (const char kind : kinds) {
      values.push_back(argument(kind, point.first(kSizes.at(kind))));
      point = point.subspan(kSizes.at(kind));
    }
    return values;
  };
  return {std::move(draw), is_real, arguments, is_log_scale};
}

Subject table_subject(const Distribution& distribution, bool is_density) {
  std::string kinds = distribution.variate.is_discrete ? "i" : "r";
  for (const Parameter& parameter : distribution.parameters())
    kinds += parameter.types.ends_with("reals") ? 'r' : 'i';
  // The references of these tails add up every mass below the variate.
  const bool is_summed =
      !is_density && distribution.name.starts_with("beta_") && distribution.variate.is_discrete;
  return shaped(
      kinds,
      [&distribution, is_summed](Rng& rng) {
        return draw_for(rng, distribution, is_summed ? 1000 : INT_MAX);
      },
      is_density);
}

Point joined(std::initializer_list<Point> parts) {
  Point point;
  for (const Point& part : parts) point.insert(point.end(), part.begin(), part.end());
  return point;
}

double category(Rng& rng) { return std::floor(1 + 3 * rng.uniform()); }
Point near_each(Rng& rng, const Point& x) { return {near(rng, x[0]), near(rng, x[1]), near(rng, x[2])}; }

/// Three weights, alike in size or not.
Point weights(Rng& rng) {
  const double size = positive(rng);
  const auto one = [&] { return chance(rng, 0.7) ? size * decades(rng, -1, 0) : positive(rng); };
  return {one(), one(), one()};
}

Point counts_near(Rng& rng, Point shares) {
  const double trials = count(rng) / (shares[0] + shares[1] + shares[2]);
  for (double& share : shares) share = std::min(7e8, std::round(near(rng, share * trials)));
  return shares;
}

Point ordinal(Rng& rng) {
  const double low = any_real(rng);
  const double location = chance(rng, 0.5) ? low + deviation(rng) : any_real(rng);
  // Cutpoints stay apart by more than the location's rounding.
  return {category(rng), location, low, low + std::max(positive(rng), 1e-12 * std::abs(location))};
}

Point factor(Rng& rng) {
  const double size = std::sqrt(positive(rng));
  return {std::sqrt(positive(rng)), size * random::normal(rng), size};
}

Point in_form(char form, const Point& l) {
  return form == 't' ? l : Point{l[0] * l[0], l[0] * l[1], l[1] * l[1] + l[2] * l[2]};
}

Subject elliptical(char form, bool has_freedom) {
  return shaped(std::string(has_freedom ? "vrv" : "vv") + form, [=](Rng& rng) {
    const Point l = factor(rng);
    const Point mu{any_real(rng), any_real(rng)};
    const Point y{mu[0] + l[0] * deviation(rng), mu[1] + l[2] * deviation(rng)};
    return joined({y, has_freedom ? Point{positive(rng)} : Point{}, mu, in_form(form, l)});
  });
}

Subject wishart(char form, bool is_inverse) {
  return shaped({form, 'r', form}, [=](Rng& rng) {
    const double nu = 1 + positive(rng);
    const Point l = factor(rng);
    const Point a{std::sqrt(near(rng, nu)), random::normal(rng), std::sqrt(near(rng, nu))};
    const Point product = in_form(form, {l[0] * a[0], l[1] * a[0] + l[2] * a[1], l[2] * a[2]});
    return is_inverse ? joined({in_form(form, l), {nu}, product}) : joined({product, {nu}, in_form(form, l)});
  });
}

Subject lkj(char form) {
  return shaped({form, 'r'}, [form](Rng& rng) {
    const double eta = positive(rng);
    const auto partial = [&] { return 0.9 * std::tanh(deviation(rng) / std::sqrt(1 + eta)); };
    const double r = partial();
    const double s = partial();
    const double t = partial() * std::sqrt(1 - s * s);
    const double rest = std::sqrt(1 - r * r);
    return form == 'T' ? Point{1, r, rest, s, t, std::sqrt(1 - s * s - t * t), eta}
                       : Point{1, r, 1, s, r * s + rest * t, 1, eta};
  });
}

const std::map<std::string, Subject> kContainerDensities = {
    {"categorical_lpmf", shaped("iW",
                                [](Rng& rng) {
                                  return joined({{category(rng)}, weights(rng)});
                                })},
    {"categorical_logit_lpmf", shaped("iV",
                                      [](Rng& rng) {
                                        // Each log odds is a term of the target, whose sum is rounded to its
                                        // largest term.
                                        const auto log_odds = [&] { return sign(rng) * decades(rng, -8, 5); };
                                        return Point{category(rng), log_odds(), log_odds(), log_odds()};
                                      })},
    {"ordered_logistic_lpmf", shaped("irv", ordinal)},
    {"ordered_probit_lpmf", shaped("irv", ordinal)},
    {"dirichlet_lpdf", shaped("WV",
                              [](Rng& rng) {
                                const Point alpha = weights(rng);
                                return joined({near_each(rng, alpha), alpha});
                              })},
    {"multinomial_lpmf", shaped("IW",
                                [](Rng& rng) {
                                  const Point shares = weights(rng);
                                  return joined({counts_near(rng, shares), shares});
                                })},
    {"multinomial_logit_lpmf",
     shaped("IV",
            [](Rng& rng) {
              const Point shares = weights(rng);
              return joined({counts_near(rng, shares),
                             {std::log(shares[0]), std::log(shares[1]), std::log(shares[2])}});
            })},
    {"dirichlet_multinomial_lpmf", shaped("IV",
                                          [](Rng& rng) {
                                            const Point alpha = weights(rng);
                                            return joined({counts_near(rng, near_each(rng, alpha)), alpha});
                                          })},
    {"multi_normal_lpdf", elliptical('s', false)},
    {"multi_normal_prec_lpdf", elliptical('s', false)},
    {"multi_normal_cholesky_lpdf", elliptical('t', false)},
    {"multi_student_t_lpdf", elliptical('s', true)},
    {"multi_student_t_cholesky_lpdf", elliptical('t', true)},
    {"wishart_lpdf", wishart('s', false)},
    {"wishart_cholesky_lpdf", wishart('t', false)},
    {"inv_wishart_lpdf", wishart('s', true)},
    {"inv_wishart_cholesky_lpdf", wishart('t', true)},
    {"lkj_corr_lpdf", lkj('S')},
    {"lkj_corr_cholesky_lpdf", lkj('T')},
};

Point one_real(Rng& rng) { return {any_real(rng)}; }
Point one_negative(Rng& rng) { return {-positive(rng)}; }
Point two_positive(Rng& rng) { return {positive(rng), positive(rng)}; }
Point two_reals(Rng& rng) { return {any_real(rng), any_real(rng)}; }

Point descending(Rng& rng) {
  const double high = any_real(rng);
  return {high, high - positive(rng)};
}

Point whole_and_part(Rng& rng) {
  const double whole = positive(rng);
  return {whole, whole * probability(rng)};
}

Point gamma_point(Rng& rng) {
  const double shape = positive(rng);
  return {shape, chance(rng, 0.2) ? positive(rng) : near(rng, shape)};
}

Point beta_point(Rng& rng) {
  const Point point = draw_for(rng, distribution_named("beta"), 0);
  return {point[1], point[2], point[0]};
}

Subject relative(const std::string& kinds, std::function<Point(Rng&)> draw, std::string inverse_of = {}) {
  Subject subject = shaped(kinds, std::move(draw), false);
  subject.inverse_of = std::move(inverse_of);
  return subject;
}

Point normal_point(Rng& rng) { return {deviation(rng)}; }

const std::map<std::string, Subject> kSpecialFunctions = {
    {"lgamma", shaped("r", [](Rng& rng) { return Point{positive(rng)}; })},
    {"lbeta", shaped("rr", two_positive)},
    {"lchoose", shaped("rr", whole_and_part)},
    {"log_rising_factorial", shaped("rr", two_positive)},
    {"log_falling_factorial", shaped("rr", whole_and_part)},
    {"gamma_p", relative("rr", gamma_point)},
    {"gamma_q", relative("rr", gamma_point)},
    {"inc_beta", relative("rrr", beta_point)},
    {"log_modified_bessel_first_kind", shaped("rr", two_positive)},
    {"modified_bessel_first_kind",
     relative("ir",
              [](Rng& rng) {
                return Point{std::floor(decades(rng, -0.5, 2)), decades(rng, -8, 2.8)};
              })},
    {"owens_t", relative("rr", two_reals)},
    {"Phi", relative("r", one_real)},
    {"erfc", relative("r", one_real)},
    {"inv_logit", relative("r", one_real)},
    {"log_inv_logit", relative("r", one_real)},
    {"log1p_exp", relative("r", one_real)},
    {"log1m_exp", relative("r", one_negative)},
    {"log_sum_exp", shaped("rr", two_reals)},
    {"log_diff_exp", shaped("rr", descending)},
    {"log_inv_logit_diff", shaped("rr", descending)},
    {"inv_Phi", relative("r", normal_point, "Phi")},
    {"inv_erfc", relative("r", normal_point, "erfc")},
    {"std_normal_log_qf", relative("r", one_real, "std_normal_lcdf")},
    {"logit", relative("r", normal_point, "inv_logit")},
    {"inv_inc_beta", relative("rrr", beta_point, "inc_beta")},
    {"lambert_w0",
     relative(
         "r", [](Rng& rng) { return Point{decades(rng, -8, 2.5) - (chance(rng, 0.3) ? 1 : 0)}; },
         "times_exp")},
    {"lambert_wm1", relative(
                        "r", [](Rng& rng) { return Point{-1 - decades(rng, -4, 2.8)}; }, "times_exp")},
};

}  // namespace

std::optional<Subject> subject_named(const std::string& name) {
  for (const auto* subjects : {&kContainerDensities, &kSpecialFunctions})
    if (subjects->contains(name)) return subjects->at(name);
  for (const Distribution* distribution : all_distributions()) {
    if (distribution->name != name.substr(0, name.rfind('_'))) continue;
    Subject subject = table_subject(*distribution, name.ends_with("_lpdf") || name.ends_with("_lpmf"));
    // This one tail is a sum of two terms, and where that is near 1 its log has no further digits.
    subject.is_log_scale |= name == "exp_mod_normal_lccdf";
    return subject;
  }
  return std::nullopt;
}

std::vector<std::string> special_function_names() {
  std::vector<std::string> names;
  for (const auto& entry : kSpecialFunctions) names.push_back(entry.first);
  return names;
}

}  // namespace stanc
