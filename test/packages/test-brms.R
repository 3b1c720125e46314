# What brms would otherwise compile. No compiler is on the path.
local_edition(3)
withr::local_envvar(PATH = "")
suppressPackageStartupMessages(library(brms))

set.seed(1)
points <- data.frame(x = rnorm(30))
points$y <- c(12, rnorm(29)) + points$x
quietly <- \(expression) suppressMessages(suppressWarnings(expression))
fit_line <- function(formula, priors) {
  quietly(brm_ministanc(formula, points, prior = priors, save_pars = save_pars(all = TRUE), seed = 1, refresh = 0))
}
line <- fit_line(y ~ x, prior(normal(0, 2), class = b))

test_that("moment matching agrees with a refit", {
  expect_equal(fixef(line)[, 1], coef(lm(y ~ x, points)), tolerance = 0.1, ignore_attr = TRUE)
  plain <- quietly(loo(line))
  expect_gt(plain$diagnostics$pareto_k[1], 0.7)
  matched <- quietly(loo_moment_match(line, plain))
  expect_lt(matched$diagnostics$pareto_k[1], 0.7)
  expect_lt(matched$pointwise[1, "elpd_loo"], plain$pointwise[1, "elpd_loo"])
  expect_lt(quietly(reloo(line, plain))$pointwise[1, "elpd_loo"], plain$pointwise[1, "elpd_loo"])
})

test_that("a Bayes factor is the ratio of densities at zero", {
  flat <- fit_line(y ~ 1, NULL)
  slope <- as.matrix(line)[, "b_x"]
  ratio <- dnorm(0, 0, 2) / dnorm(0, mean(slope), sd(slope))
  expect_lt(abs(log(bayes_factor(line, flat, silent = TRUE)$bf / ratio)), 0.3)
})

test_that("a custom family's functions are exposed", {
  code <- "real shifted_lpdf(real y, real mu, real s) { return normal_lpdf(y | mu + 5, s); }"
  family <- custom_family("shifted", c("mu", "s"), c("identity", "log"), lb = c(NA, 0), log_lik = function(i, prep) {
    shifted_lpdf(prep$data$Y[i], get_dpar(prep, "mu", i), get_dpar(prep, "s", i))
  })
  fit <- quietly(brm_ministanc(y ~ 1, points, family = family, stanvars = stanvar(scode = code, block = "functions"), seed = 1))
  expose_stan_functions(fit, vectorize = TRUE)
  draws <- as.matrix(fit)[1:5, ]
  expect_equal(log_lik(fit, draw_ids = 1:5)[, 2], dnorm(points$y[2], draws[, "b_Intercept"] + 5, draws[, "s"], TRUE),
               ignore_attr = TRUE)
})

test_that("a binomial model with group effects runs", {
  herds <- data.frame(herd = rep(1:12, 4), period = factor(rep(1:4, each = 12)), size = 20)
  herds$incidence <- rbinom(48, 20, plogis(-1 + rnorm(12)[herds$herd]))
  fit <- quietly(brm_ministanc(incidence | trials(size) ~ period + (1 | herd), herds, family = binomial, seed = 1))
  expect_lt(max(rhat(fit)), 1.01)
  expect_equal(mean(posterior_predict(fit)), mean(herds$incidence), tolerance = 0.05)
})
