# Between draws and a stanfit, and the methods that run a fit's model.

setting_number <- function(settings, key, otherwise = NA) {
  if (key %in% names(settings)) as.numeric(settings[[key]]) else otherwise
}

# What rstan records of how a chain was run.
chain_arguments <- function(settings, warmup, rows) {
  number <- \(key, otherwise) setting_number(settings, key, otherwise)
  arguments <- list(chain_id = number("id", 1), iter = rows, thin = 1, warmup = 0, seed = number("seed", NA),
                    method = "variational", algorithm = as.list(settings)[["algorithm"]] %||% settings[["method"]])
  if (settings[["method"]] == "generate_quantities") return(replace(arguments, "method", "sampling"))
  if (settings[["method"]] != "sample") return(arguments)
  is_nuts <- settings[["algorithm"]] == "hmc"
  metric <- if (is_nuts) settings[["metric"]]
  warmup_length <- number("warmup_iterations", number("num_warmup", 0))
  replace(arguments, c("iter", "thin", "warmup", "method", "algorithm", "sampler_t", "save_warmup", "control"), list(
    warmup_length + number("num_samples", rows), number("thin", 1), warmup_length, "sampling",
    if (is_nuts) "NUTS" else "Fixed_param", if (is_nuts) paste0("NUTS(", metric, ")") else "Fixed_param", warmup > 0,
    list(adapt_delta = number("acceptance_goal", number("delta", 0.8)), max_treedepth = number("max_depth", 10),
         metric = metric)
  ))
}

adaptation_info <- function(settings) {
  if (!all(c("Step size", "inverse_metric") %in% names(settings))) return("")
  rows <- strsplit(settings[["inverse_metric"]], "\n", fixed = TRUE)[[1]]
  heading <- if (settings[["metric"]] == "dense_e") "Elements" else "Diagonal elements"
  lines <- c("Adaptation terminated", paste("Step size =", settings[["Step size"]]),
             paste(heading, "of inverse mass matrix:"), rows)
  paste0("# ", lines, "\n", collapse = "")
}

# `dims` are those of all the model's variables, saved or not.
new_stanfit <- function(model, origin, dims, sim = list(), stan_args = list()) {
  dims <- c(dims[names(dims) != "lp__"], list(lp__ = integer()))
  misc <- new_cache()
  # brms compiles a model again if this is empty.
  misc$engine <- "ministanc"
  new("ministanfit", model_name = model@model_name, model_pars = names(dims), par_dims = dims,
      mode = if (length(sim) > 0) 0L else 2L, sim = sim, inits = list(), stan_args = stan_args, stanmodel = model,
      date = date(), .MISC = misc, origin = origin, cache = new_cache())
}

stanfit_of <- function(draws, model, data, dims = NULL) {
  layout <- draws$layout
  is_own <- !endsWith(names(layout$dims), "__")
  own <- unlist(layout$positions[is_own], use.names = FALSE)
  lp <- match("lp__", layout$columns)
  others <- setdiff(unlist(layout$positions[!is_own]), lp)
  elements <- c(layout$elements[own], "lp__")
  length <- draws$warmup + draws$rows
  stan_args <- lapply(draws$chains, \(chain) chain_arguments(chain$settings, draws$warmup, draws$rows))
  samples <- Map(function(chain, arguments) {
    structure(c(chain$columns[own], if (is.na(lp)) list(numeric(length)) else chain$columns[lp]), names = elements,
              sampler_params = structure(chain$columns[others], names = layout$columns[others]), args = arguments,
              test_grad = FALSE, return_code = 0L, mean_pars = chain$means[own], mean_lp__ = chain$means[lp],
              adaptation_info = adaptation_info(chain$settings),
              elapsed_time = c(warmup = setting_number(chain$settings, "warmup_seconds"),
                               sample = setting_number(chain$settings, "sampling_seconds")))
  }, draws$chains, stan_args)
  chains <- length(samples)
  saved <- c(layout$dims[is_own], list(lp__ = integer()))
  sim <- c(list(samples = samples, chains = chains), stan_args[[1]][c("iter", "thin", "warmup")],
           list(n_save = rep(length, chains), warmup2 = rep(draws$warmup, chains),
                permutation = lapply(seq_len(chains), \(chain) sample.int(draws$rows)), pars_oi = names(saved),
                dims_oi = saved, fnames_oi = elements, n_flatnames = length(elements)))
  # rstan's summary of an approximation wants these in the place of R-hat.
  if (stan_args[[1]]$method == "variational") sim$diagnostics <- list(n_eff = NaN, theta_pareto_k = NaN, mcse = NaN)
  # Later commands find the parameters at the front, in Stan CSV's order.
  order <- c(if (!is.na(lp)) lp, others, sort(own))
  origin <- list(data = data, seed = stan_args[[1]]$seed, settings = lapply(draws$chains, `[[`, "settings"),
                 columns = layout$columns[order], elements = layout$elements[order])
  new_stanfit(model, origin, dims %||% saved, sim, stan_args)
}

# What job_start takes for a fit.
fit_parts <- function(fit) {
  origin <- fit@origin
  if (fit@mode != 0L) stop("the fit has no draws", call. = FALSE)
  chains <- Map(function(samples, settings, warmup) {
    columns <- c(samples, attr(samples, "sampler_params"))[origin$elements]
    if (any(lengths(columns) == 0)) stop("the fit's variables have been renamed or left out", call. = FALSE)
    list(columns = columns, settings = settings, warmup = as.integer(warmup))
  }, fit@sim$samples, origin$settings, fit@sim$warmup2)
  list(columns = origin$columns, chains = chains, data = origin$data)
}

log_density <- function(fit, upars, jacobian) {
  plainly(.Call(C_model_log_density, model_handle(fit), as.double(upars), jacobian))
}

setMethod("log_prob", "ministanfit", function(object, upars, adjust_transform = TRUE, gradient = FALSE) {
  density <- log_density(object, upars, adjust_transform)
  structure(density$value, gradient = if (gradient) density$gradient)
})

setMethod("grad_log_prob", "ministanfit", function(object, upars, adjust_transform = TRUE) {
  density <- log_density(object, upars, adjust_transform)
  structure(density$gradient, log_prob = density$value)
})

setMethod("get_num_upars", "ministanfit", function(object) .Call(C_model_dimension, model_handle(object)))

setMethod("unconstrain_pars", "ministanfit", function(object, pars) {
  plainly(.Call(C_model_unconstrain, model_handle(object), as_arrays(pars)))
})

setMethod("constrain_pars", "ministanfit", function(object, upars) {
  handle <- model_handle(object)
  cache <- object@cache
  cache$layout <- cache$layout %||% .Call(C_model_layout, handle)
  # As in rstan, generated quantities draw from the fit's seed and not from R's.
  cache$calls <- (cache$calls %||% 0) + 1
  seed <- (object@origin$seed + cache$calls) %% .Machine$integer.max
  shape_row(plainly(.Call(C_model_constrain, handle, as.double(upars), seed)), cache$layout)
})
