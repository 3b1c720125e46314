# The terms that `loo` derives from brms's programs, held against brms's own log_lik() at the same draws.
# Arguments, if any, choose the cases.
suppressPackageStartupMessages(library(brms))
set.seed(1)
n <- 24
d <- data.frame(x = rnorm(n), z = rnorm(n), g = rep(1:4, each = n / 4), time = 1:n, trials = 8,
                w = runif(n, 0.5, 2), error = runif(n, 0.2, 0.4))
d$real <- 0.5 * d$x + rnorm(n)
d$other <- d$real + rnorm(n)
d$positive <- rgamma(n, 3, 2)
d$upper <- d$positive + runif(n, 0.2, 1)
d$count <- rpois(n, 2.5)
d$successes <- rbinom(n, 8, 0.3)
d$binary <- rbinom(n, 1, 0.5)
d$share <- rbeta(n, 2, 3)
d$angle <- runif(n, -2, 2)
d$level <- rep(1:4, length.out = n)
d$or_zero <- d$positive * rep(c(0, 1, 1), length.out = n)
d$share_or_end <- replace(d$share, c(2, 5, 9, 14), c(0, 1, 0, 1))
d$right <- rep(c(0, 0, 1), length.out = n)
d$left <- -d$right
d$any <- rep(c(0, 1, -1, 2), length.out = n)
d$counts <- t(rmultinom(n, 8, c(0.2, 0.3, 0.5)))
d$shares <- (d$counts + 0.5) / 9.5
colnames(d$counts) <- colnames(d$shares) <- c("a", "b", "c")

# `observed` goes to --observed. Each of `responses` has observations of its own.
case <- function(formula, family = gaussian(), ..., observed = NULL, responses = NULL) {
  list(model = list(formula = formula, family = family, data = d, ...), observed = observed, responses = responses)
}
cases <- list(
  gaussian = case(real ~ x),
  varying_slopes = case(real ~ x + (x | g)),
  distributional = case(bf(real ~ x, sigma ~ z), student()),
  nonlinear = case(bf(positive ~ a * exp(b * x), a + b ~ 1, nl = TRUE),
                   prior = prior(normal(1, 1), nlpar = a) + prior(normal(0, 1), nlpar = b)),
  known_errors = case(real | se(error, sigma = TRUE) ~ x),
  skew_normal = case(real ~ x, skew_normal()),
  asym_laplace = case(real ~ x, asym_laplace()),
  exgaussian = case(real ~ x, exgaussian()),
  lognormal = case(positive ~ x, lognormal()),
  gamma = case(positive ~ x, Gamma("log")),
  weibull = case(positive ~ x, weibull()),
  inverse_gaussian = case(positive ~ x, inverse.gaussian("log")),
  beta = case(share ~ x, Beta()),
  von_mises = case(angle ~ x, von_mises()),
  bernoulli = case(binary ~ x, bernoulli()),
  binomial = case(successes | trials(trials) ~ x, binomial()),
  beta_binomial = case(successes | trials(trials) ~ x, beta_binomial()),
  poisson = case(count ~ x + (1 | g), poisson()),
  negbinomial = case(count | rate(w) ~ x, negbinomial()),
  right_censored = case(positive | cens(right) ~ x, weibull()),
  left_censored = case(real | cens(left) ~ x),
  interval_censored = case(positive | cens(any, upper) ~ x, lognormal()),
  censored_counts = case(count | cens(right) ~ x, poisson()),
  truncated = case(real | trunc(lb = -4, ub = 5) ~ x),
  truncated_counts = case(count | trunc(ub = 12) ~ x, poisson()),
  weights = case(real | weights(w) ~ x),
  censored_weights = case(positive | weights(w) + cens(right) ~ x, lognormal()),
  censored_truncated = case(positive | cens(right) + trunc(lb = 0.01) ~ x, Gamma("log")),
  mixture = case(real ~ x, mixture(gaussian(), gaussian())),
  hurdle_poisson = case(count ~ x, hurdle_poisson()),
  hurdle_gamma = case(bf(or_zero ~ x, hu ~ z), hurdle_gamma()),
  zero_inflated_negbinomial = case(count ~ x, zero_inflated_negbinomial()),
  zero_one_inflated_beta = case(share_or_end ~ x, zero_one_inflated_beta()),
  cumulative = case(level ~ x, cumulative()),
  cumulative_probit = case(level ~ x, cumulative("probit")),
  sratio = case(level ~ cs(x), sratio()),
  acat = case(level ~ x, acat()),
  categorical = case(level ~ x, categorical()),
  multinomial = case(counts | trials(trials) ~ x, multinomial()),
  dirichlet = case(shares ~ x, dirichlet()),
  correlated_responses = case(bf(mvbind(real, other) ~ x) + set_rescor(TRUE)),
  separate_responses = case(bf(real ~ x) + bf(count ~ z, family = poisson()) + set_rescor(FALSE),
                            responses = c("real", "count")),
  threading = case(count ~ x + (1 | g), poisson(), threads = threading(2, grainsize = 5)),
  threading_censored = case(real | cens(right) ~ x, threads = threading(2, grainsize = 5)),
  cox = case(positive | cens(right) ~ x, cox()),
  arma = case(real ~ x + arma(time, p = 1, q = 1)),
  measurement_error = case(real ~ me(x, error), save_pars = save_pars(latent = TRUE), observed = "Y")
)

mini_stanc <- function(...) {
  if (system2(Sys.getenv("MINI_STANC"), c(...), stdout = "printed", stderr = "printed") != 0) {
    stop(paste(readLines("printed"), collapse = "\n"))
  }
}

largest_error <- function(name) {
  chosen <- cases[[name]]
  path <- function(ending) paste0(name, ending)
  fit <- do.call(brm, c(chosen$model, empty = TRUE, backend = "cmdstanr"))
  writeLines(stancode(fit), path(".stan"))
  cmdstanr::write_stan_json(unclass(standata(fit)), path(".json"))
  mini_stanc("sample", path(".stan"), "--data", path(".json"), "--output", name, "--seed 1 --chains 1",
             "--warmup 100 --draws 20 --max-treedepth 6 --digits 17")
  mini_stanc("loo", name, "--no-moment-match --pointwise", path(".csv"),
             if (!is.null(chosen$observed)) c("--observed", chosen$observed))
  derived <- as.matrix(read.csv(path(".csv")))

  fit$fit <- read_csv_as_stanfit(path("/chain-1.csv"))
  fit <- rename_pars(fit)
  expected <- if (is.null(chosen$responses)) log_lik(fit) else {
    do.call(cbind, lapply(chosen$responses, function(response) log_lik(fit, resp = response)))
  }
  stopifnot(identical(dim(derived), dim(expected)))
  max(abs(derived - expected))
}

wanted <- if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE) else names(cases)
errors <- vapply(wanted, function(name) {
  error <- tryCatch(largest_error(name), error = function(failure) {
    message(conditionMessage(failure))
    Inf
  })
  cat(sprintf("%-28s %.1e\n", name, error))
  error
}, 0)
stopifnot(errors < 1e-8)
