# A multilevel regression through brms, held against least squares.
library(brms)
set.seed(1)
data <- data.frame(group = factor(rep(1:10, each = 12)), x = rnorm(120))
data$y <- 1 + 2 * data$x + rnorm(10)[data$group] + rnorm(120, sd = 0.5)
least_squares <- lm(y ~ x + group, data)

fit <- brm(y ~ x + (1 | group), data, backend = "cmdstanr", seed = 1, cores = 4)
summary <- summary(fit)
print(summary)
predicted <- predict(fit, newdata = data[1:20, ])
residuals <- residuals(least_squares) / (1 - hatvalues(least_squares))
stopifnot(
  abs(summary$fixed["x", "Estimate"] - coef(least_squares)["x"]) < 0.02,
  abs(summary$spec_pars["sigma", "Estimate"] - sigma(least_squares)) < 0.02,
  summary$fixed$Rhat < 1.02,
  ndraws(fit) == 4000,
  abs(predicted[, "Estimate"] - fitted(least_squares)[1:20]) < 0.1,
  abs(loo(fit)$estimates["elpd_loo", "Estimate"] - sum(dnorm(residuals, sd = sd(residuals), log = TRUE))) < 3,
  nrow(nuts_params(fit)) == 6 * 4000
)

# This recompiles, with reduce_sum.
threaded <- update(fit, threads = threading(2), chains = 1, control = list(adapt_delta = 0.9), seed = 1)
stopifnot(abs(fixef(threaded)["x", "Estimate"] - coef(least_squares)["x"]) < 0.02)
