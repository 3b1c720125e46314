# rstan's ways of working, on models whose answers are known.
local_edition(3)
withr::local_dir(withr::local_tempdir())
withr::local_pdf(NULL)

examples <- Sys.getenv("MINI_STANC_EXAMPLES")
normal <- "data { int N; vector[N] y; } parameters { real mu; real<lower=0> s; matrix[2, 3] m; }
  model { mu ~ normal(0, 2); s ~ exponential(3); y ~ normal(mu, 1);
    for (i in 1:2) for (j in 1:3) m[i, j] ~ normal(10 * i + j, 0.1); }
  generated quantities { vector[N] log_lik; for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | mu, 1); }"
y <- c(0.3, 1.9, 1.1, 0.2, 1.6, 0.8, 2.2, 0.9)
data <- list(N = 8, y = y)
variance <- 1 / 8.25
centre <- sum(y) * variance
evidence <- sum(dnorm(y, centre, 1, TRUE)) + dnorm(centre, 0, 2, TRUE) - dnorm(0, 0, sqrt(variance), TRUE)
model <- stan_model(model_code = normal)
fit <- sampling(model, data, seed = 1)

test_that("rstan and its friends read the fit", {
  draws <- extract(fit)
  expect_equal(c(mean(draws$mu), var(draws$mu)), c(centre, variance), tolerance = 0.02)
  expect_equal(apply(draws$m, 2:3, mean), outer(c(10, 20), 1:3, "+"), tolerance = 1e-3, ignore_attr = TRUE)
  expect_equal(summary(fit)$summary["m[2,1]", "mean"], 21, tolerance = 1e-3)
  expect_equal(get_posterior_mean(fit, "mu")[5], mean(draws$mu))
  expect_equal(dim(get_sampler_params(fit)[[1]]), c(2000, 6))
  expect_output(print(fit, pars = "mu"), "iter=2000; warmup=1000")
  expect_message(check_divergences(fit), "0 of 4000")
  expect_gt(sum(get_elapsed_time(fit)), 0)
  expect_match(get_adaptation_info(fit)[[1]], "Step size")
  expect_s3_class(traceplot(fit, inc_warmup = TRUE), "ggplot")
  # rstan's own call of par() warns.
  expect_no_error(suppressWarnings(pairs(fit, pars = c("mu", "s"))))
  expect_s3_class(bayesplot::mcmc_nuts_energy(bayesplot::nuts_params(fit)), "ggplot")
  capture.output(expect_s4_class(suppressMessages(shinystan::as.shinystan(fit)), "shinystan"))
  expect_equal(loo::loo(fit)$estimates[1], stan_loo(fit)$elpd_loo, tolerance = 1e-3)
})

test_that("the model is live after readRDS()", {
  saveRDS(fit, "fit.rds")
  stored <- readRDS("fit.rds")
  values <- list(mu = 1, s = 2, m = outer(c(10, 20), 1:3, "+"))
  point <- unconstrain_pars(stored, values)
  expect_equal(constrain_pars(stored, point)[1:3], values)
  exact <- dnorm(1, 0, 2, TRUE) + dexp(2, 3, TRUE) + sum(dnorm(y, 1, 1, TRUE)) + 6 * dnorm(0, 0, 0.1, TRUE)
  expect_equal(log_prob(stored, point, adjust_transform = FALSE), exact)
  expect_equal(c(grad_log_prob(stored, point)), c(sum(y - 1) - 1 / 4, 1 - 6, rep(0, 6)))
  set.seed(1)
  expect_lt(abs(bridgesampling::bridge_sampler(stored, silent = TRUE)$logml - evidence), 0.05)
  expect_lt(abs(stan_evidence(stored)$log_evidence - evidence), 0.05)
  expect_identical(as.array(stan(fit = stored, data = data, seed = 1)), as.array(fit))
})

test_that("rstan's arguments keep their meanings", {
  start <- function(chain_id) list(mu = chain_id)
  thinned <- sampling(model, data, chains = 2, iter = 3200, warmup = 200, thin = 3, seed = 1, init = start, refresh = 0,
                      pars = "log_lik", include = FALSE, control = list(adapt_delta = 0.95, max_treedepth = 12), cores = 1)
  expect_equal(dim(as.array(thinned)), c(1000, 2, 9))
  expect_gt(mean(get_sampler_params(thinned, inc_warmup = FALSE)[[1]][, "accept_stat__"]), 0.9)
  expect_equal(dimnames(as.array(sampling(model, data, pars = "s", save_warmup = FALSE, seed = 1)))[[3]], c("s", "lp__"))
  N <- 8 # nolint: object_name_linter.
  expect_identical(as.array(sampling(model, seed = 1)), as.array(fit))
  expect_equal(summary(suppressWarnings(vb(model, data, seed = 1)))$summary["mu", "mean"], centre, tolerance = 0.05)
  plain <- stan_model(model_code = "parameters { vector[2] x; } model { x ~ normal([1, 2], 0.5); }")
  mode <- optimizing(plain, hessian = TRUE, draws = 2000, seed = 1)
  expect_equal(mode$par, c(`x[1]` = 1, `x[2]` = 2), tolerance = 1e-5)
  expect_equal(mode$hessian, -4 * diag(2), ignore_attr = TRUE, tolerance = 1e-5)
  expect_equal(sd(mode$theta_tilde[, 2]), 0.5, tolerance = 0.1)
  again <- gqs(model, data, draws = as.matrix(fit, pars = c("mu", "s", "m")))
  expect_output(print(again), "Rhat")
  expect_equal(as.matrix(again, "log_lik"), as.matrix(fit, "log_lik"))
  simulated <- stan(model_code = "generated quantities { real x = normal_rng(3, 1); }", algorithm = "Fixed_param", seed = 1)
  expect_equal(mean(extract(simulated)$x), 3, tolerance = 0.02)
})

test_that("the examples run from their files", {
  for (example in c("hierarchical_non_centred", "ricker")) {
    files <- file.path(examples, example, c("model.stan", "data.json"))
    expect_false(stan_diagnose(stan(files[1], data = jsonlite::fromJSON(files[2]), seed = 1))$found_problems)
  }
})

test_that("tables have labels and gaps", {
  groups <- "data { int N, J; array[N] int<lower=1, upper=J> site; vector[N] y; } parameters { vector[J] a; }
    model { a ~ normal(0, 100); y ~ normal(a[site], 0.1); }"
  table <- data.frame(site = factor(c("low", "high", "high"), c("low", "high")), y = c(1, 3, NA))
  expect_error(stan(model_code = groups, data = table), "y\\[3\\] is a missing value")
  imputed <- suppressMessages(stan(model_code = groups, data = table, impute = "y", seed = 1))
  expect_equal(colMeans(as.matrix(imputed))[1:3], c(`a[1]` = 1, `a[2]` = 3, `y[3]` = 3), tolerance = 0.01)
  expect_equal(mean(suppressMessages(stan_predict(imputed, data.frame(site = "low")))$y), 1, tolerance = 0.02)
})

test_that("the workflow needs only the fit", {
  expect_equal(stan_log_lik(fit), loo::extract_log_lik(fit, merge_chains = FALSE), ignore_attr = TRUE)
  expect_equal(stan_summary(fit, expr = "m[2, 1] - m[1, 1]")[1, "mean"], 10, tolerance = 0.01)
  worse <- stan(model_code = gsub("mu, 1", "mu, 9", normal), data = data, seed = 1)
  expect_equal(stan_compare(list(worse = worse, own = fit))$models$model, c("own", "worse"))
  expect_output(print(suppressWarnings(stan_sensitivity(fit))), "mu")
  expect_true(file.exists(stan_report(fit)))
  expect_equal(var(c(suppressMessages(stan_simulate(model, list(N = 3), seed = 1, draws = 4000))$y)), 5, tolerance = 0.1)
  for (method in c(stan_laplace, stan_pathfinder)) {
    expect_equal(mean(extract(suppressWarnings(method(model, data, seed = 1)))$mu), centre, tolerance = 0.1)
  }
})

test_that("problems are warnings and mistakes are errors", {
  expect_match(capture_warnings(sampling(model, data, iter = 100, seed = 1)), "effective sample size", all = FALSE)
  expect_error(stan(model_code = "model { x ~ normal(0, 1); }"), "1:9")
  expect_error(sampling(model, list(N = 2, y = y)), "size 2")
  expect_error(sampling(model, data, control = list(adapt_delta = 2)), "`adapt_delta` must be")
  system2("sh", c("-c", shQuote(paste("sleep 1; kill -INT", Sys.getpid()))), wait = FALSE)
  stopped <- tryCatch(sampling(model, data, iter = 1e9, warmup = 100, thin = 1e6, refresh = 0), interrupt = \(signal) TRUE)
  expect_true(stopped)
})

test_that("a program's functions are exposed", {
  functions <- new.env()
  expose_stan_functions(env = functions, "functions {
    vector apply(matrix m, vector v) { return m * v; }
    array[] matrix both(matrix m) { return {m, -m}; }
    tuple(int, complex) pair(int n) { return (n, n * 1i); }
    real noise_rng() { return normal_rng(0, 1); } }")
  m <- matrix(1:6, 2)
  expect_equal(functions$apply(v = 3:1, m = m), c(m %*% 3:1))
  expect_equal(functions$both(m)[2, , ], -m)
  expect_equal(functions$pair(2), list(`1` = 2L, `2` = 2i))
  expect_equal(withr::with_seed(1, functions$noise_rng()), withr::with_seed(1, functions$noise_rng()))
  expect_error(functions$apply(m, 1:2), "1:|2:")
})
