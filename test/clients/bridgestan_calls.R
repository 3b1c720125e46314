# Builds a library through the BRIDGESTAN folder, and calls each function for R as BridgeStan's R package does.
near <- function(actual, expected) length(actual) == length(expected) && all(abs(actual - expected) < 1e-7)
path <- file.path(getwd(), "coin_model.so")
flags <- paste0("STANCFLAGS=--include-paths=. --include-paths=", file.path(getwd(), "parts"))
stopifnot(system2("make", shQuote(c("-C", Sys.getenv("BRIDGESTAN"), flags, path))) == 0)
dyn.load(path)

plain <- function(name, ...) .C(paste0("bs_", name, "_R"), ..., PACKAGE = "coin_model")
checked <- function(name, ...) {
  result <- plain(name, ..., error = "", address = raw(8))
  if (all(result$address == 0)) return(result)
  plain("free_error_msg", result$address)
  stop(result$error)
}
fails_with <- function(call, text) grepl(text, tryCatch({ call; "" }, error = conditionMessage))

data <- jsonlite::toJSON(list(N = 20, y = rep(1:0, c(7, 13))), auto_unbox = TRUE)
model <- checked("model_construct", data, 1L, model = raw(8))$model
stopifnot(
  fails_with(checked("model_construct", "{}", 1L, raw(8)), "coin.stan:.*N"),
  plain("version", major = 0L, 0L, 0L)$major == 2,
  plain("name", model, text = "")$text == "coin_model",
  grepl("STAN_THREADS=true", plain("model_info", model, text = "")$text),
  plain("param_unc_names", model, text = "")$text == "theta,z",
  startsWith(plain("param_names", model, TRUE, FALSE, text = "")$text, "theta,z,m.1.1,m.2.1,"),
  plain("param_unc_num", model, count = 0L)$count == 2,
  plain("param_num", model, FALSE, TRUE, count = 0L)$count == 23
)

# With its Jacobian, the density of logit(theta) is 6 theta^9 (1 - theta)^15. Here theta is 1/2.
point <- c(0, 3)
lp <- log(6 * 0.5^24) + dnorm(3, 1, 2, log = TRUE)
second <- checked("log_density_hessian", model, TRUE, TRUE, point, lp = 0, gradient = double(2), hessian = double(4), 0L)
product <- checked("log_density_hessian_vector_product", model, TRUE, TRUE, point, c(1, 4), 0, result = double(2), 0L)
stopifnot(
  near(checked("log_density", model, TRUE, FALSE, point, lp = 0, 0L)$lp, lp + log(4)),
  near(checked("log_density_gradient", model, TRUE, TRUE, point, 0, gradient = double(2), 0L)$gradient, c(-3, -0.5)),
  near(c(second$lp, second$gradient, second$hessian), c(lp, -3, -0.5, -6, 0, 0, -0.25)),
  near(product$result, c(-6, -1)),
  near(checked("param_constrain", model, TRUE, FALSE, point, values = double(8), 0L, 0L)$values[1:4], c(0.5, 3, 0.5, 2)),
  near(checked("param_unconstrain", model, c(0.5, 3), point = double(2), 0L)$point, point),
  near(checked("param_unconstrain_json", model, '{"theta": 0.5, "z": 3}', point = double(2), 0L)$point, point),
  fails_with(checked("param_unconstrain", model, c(2, 3), double(2), 0L), "theta")
)

heads <- function(seed) {
  rng <- checked("rng_construct", seed, rng = raw(8))$rng
  on.exit(plain("rng_destruct", rng))
  replicate(400, checked("param_constrain", model, FALSE, TRUE, point, values = double(23), rng, 0L)$values[3])
}
stopifnot(abs(mean(heads(1L)) - 10) < 0.5, identical(heads(1L), heads(1L)), !identical(heads(1L), heads(2L)))
plain("model_destruct", model)
