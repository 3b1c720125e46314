# cmdstanr, posterior and loo on a model whose posterior is known.
library(cmdstanr)
near <- function(actual, expected, tolerance) length(actual) > 0 && all(abs(actual - expected) < tolerance)
data <- list(N = 20, y = rep(1:0, c(7, 13)))

parts <- "some $parts"
file.rename("parts", parts)
model <- cmdstan_model("coin.stan", include_paths = parts)
stopifnot(model$check_syntax(), model$variables()$transformed_parameters$m$dimensions == 2)

fit <- model$sample(data, seed = 1, parallel_chains = 4, save_metric = TRUE, save_cmdstan_config = TRUE)
summary <- fit$summary(c("theta", "z"))
theta <- as.vector(fit$draws("theta"))
stopifnot(
  near(summary$mean, c(9 / 24, 1), 4 * summary$sd / sqrt(summary$ess_bulk)),
  summary$rhat < 1.01,
  near(as.vector(fit$draws("m[2,1]")), 4 * theta, 1e-6),
  fit$diagnostic_summary()$num_divergent == 0,
  fit$metadata()$id == 1:4,
  fit$time()$chains$total > 0,
  near(jsonlite::fromJSON(fit$metric_files()[2])$inv_metric, fit$inv_metric(matrix = FALSE)[[2]], 1e-6),
  jsonlite::fromJSON(fit$config_files()[2])$method$sample$num_samples == 1000,
  # Leaving out a head gives beta(8, 15), and a tail beta(9, 14).
  near(fit$loo()$estimates["elpd_loo", "Estimate"], 7 * log(8 / 23) + 13 * log(14 / 23), 0.1),
  identical(as_cmdstan_fit(fit$output_files())$draws(), fit$draws())
)
fit$cmdstan_summary()
fit$cmdstan_diagnose()

tuned <- model$sample(data, seed = 1, chains = 2, parallel_chains = 2, refresh = 0, iter_warmup = 300, iter_sampling = 200,
                      thin = 2, save_warmup = TRUE, adapt_delta = 0.95, max_treedepth = 8, metric = "dense_e")
stopifnot(posterior::niterations(tuned$draws(inc_warmup = TRUE)) == 250, dim(tuned$inv_metric()[[1]]) == 2)

threaded <- cmdstan_model("coin.stan", exe_file = "threaded", include_paths = parts, cpp_options = list(stan_threads = TRUE))
split <- threaded$sample(data, seed = 1, chains = 1, threads_per_chain = 3)
stopifnot(split$metadata()$threads_per_chain == 3, as.vector(split$draws("theta")) == theta[1:1000])

fixed <- model$sample(data, chains = 1, fixed_param = TRUE, init = function() list(theta = 0.25, z = 0))
simulated <- cmdstan_model("simulation.stan")$sample(seed = 1, chains = 1)
stopifnot(fixed$draws("theta") == 0.25, near(mean(simulated$draws("x")), 3, 0.15))

stopifnot(near(model$optimize(data, seed = 1)$mle("theta"), 8 / 22, 1e-5))
for (method in c("laplace", "pathfinder", "variational")) {
  approximation <- model[[method]](data, seed = 1)
  z <- as.vector(approximation$draws("z"))
  stopifnot(length(z) == 1000, near(c(mean(z), sd(z)), c(1, 2), 0.3))
}
stopifnot(model$sample(data, chains = 1, init = approximation)$return_codes() == 0)

for (fitted in list(fit, fit$draws())) {
  again <- model$generate_quantities(fitted, data, parallel_chains = 4)
  stopifnot(near(as.vector(again$draws("log_lik[1]")), log(theta), 1e-5))
}
stopifnot(near(model$diagnose(data, init = list(list(theta = 0.5, z = 3)))$gradients()$model, c(-3, -0.5), 1e-6))

# cmdstanr must still see the end of a run that prints faster than it reads.
chatty <- write_stan_file('generated quantities { for (i in 1:30) print(rep_vector(i, 20)); }')
stopifnot(posterior::ndraws(cmdstan_model(chatty)$sample(chains = 1, iter_sampling = 100, show_messages = FALSE)$draws()) == 100)

failed <- suppressWarnings(model$sample(list(N = 1, y = 2), chains = 1))
stopifnot(inherits(try(failed$draws()), "try-error"))
