# rstan's ways of fitting a model.

# These change nothing in the posterior, and have no counterpart.
idle_arguments <- c("check_data", "verbose", "open_progress", "show_messages", "save_dso", "boost_lib", "eigen_lib",
                    "enable_random_init", "append_samples", "importance_resampling", "keep_every", "eval_elbo",
                    "adapt_engaged", "adapt_iter", "eta", "grad_samples", "elbo_samples", "tol_rel_obj", "init_alpha",
                    "tol_grad", "tol_rel_grad", "tol_param", "history_size", "tol_obj")
idle_controls <- c("stepsize", "stepsize_jitter", "adapt_gamma", "adapt_kappa", "adapt_t0", "adapt_init_buffer",
                   "adapt_term_buffer", "adapt_window", "adapt_engaged")

# The command's options for rstan's further arguments. Those that rstan lacks pass as they are.
further_options <- function(dots) {
  if (!is.null(dots[["sample_file"]]) || !is.null(dots[["diagnostic_file"]])) {
    stop("`sample_file` and `diagnostic_file` are not supported; `output` names a folder for the draws", call. = FALSE)
  }
  if (isTRUE(dots[["refresh"]] <= 0)) dots$quiet <- TRUE
  dots[!names(dots) %in% c(idle_arguments, "refresh", "init_r", "sample_file", "diagnostic_file")]
}

control_options <- function(control) {
  unknown <- setdiff(names(control), c("adapt_delta", "max_treedepth", "metric", idle_controls))
  if (length(unknown) > 0) stop("`control` has no setting ", toString(unknown), call. = FALSE)
  if (isFALSE(as.logical(control$adapt_engaged))) stop("warmup always adapts", call. = FALSE)
  list(adapt_delta = control$adapt_delta, max_treedepth = control$max_treedepth,
       metric = if (!is.null(control$metric)) sub("_e$", "", control$metric))
}

init_option <- function(init, chain_ids, radius) {
  if (identical(init, "random")) return(radius)
  if (is(init, "stanfit")) return(held_fit(init, "the given init"))
  if (is.function(init)) {
    init <- lapply(chain_ids, \(id) if ("chain_id" %in% names(formals(init))) init(chain_id = id) else init())
  }
  if (!is.list(init)) return(init)
  if (!is.null(names(init)) && !all(vapply(init, is.list, logical(1)))) init <- list(init)
  Map(\(values, k) held("data", as_arrays(values), paste0("init[[", k, "]]")), init, seq_along(init))
}

as_seed <- function(seed) if (is.null(seed) || is.na(seed)) new_seed() else as.numeric(seed)

run_algorithm <- function(command, model, data, options) {
  draws <- run_command(command, list(held_program(model)), c(list(data = held_data(data)), options))$draws
  draws %||% read_draws(options$output)
}

read_draws <- function(paths) {
  read <- plainly(.Call(C_read_draws, path.expand(paths)))
  for (problem in read$problems) warning(problem, call. = FALSE)
  read$draws
}

fit_by <- function(command, model, data, options, pars = NA, include = TRUE) {
  options$seed <- as_seed(options$seed)
  dims <- NULL
  if (length(pars) > 0 && !anyNA(pars)) {
    dims <- .Call(C_model_layout, load_model(model, data, options$seed))$dims
    options$save <- if (include) setdiff(pars, "lp__") else setdiff(names(dims), pars)
  }
  stanfit_of(run_algorithm(command, model, data, options), model, data, dims)
}

sample_model <- function(object, data, frame, pars = NA, chains = 4, iter = 2000, warmup = floor(iter / 2), thin = 1,
                         seed = NA, init = "random", algorithm = c("NUTS", "HMC", "Fixed_param"), control = NULL,
                         include = TRUE, cores = getOption("mc.cores"), save_warmup = TRUE, chain_id = NULL, ...) {
  data <- prepare_data(object, data, frame)
  seed <- as_seed(seed)
  algorithm <- match.arg(algorithm)
  if (chains < 1 || algorithm == "Fixed_param") handle <- load_model(object, data, seed)
  if (chains < 1) return(new_stanfit(object, list(data = data, seed = seed), .Call(C_model_layout, handle)$dims))
  if (algorithm == "HMC") stop("the only sampler is NUTS", call. = FALSE)
  if (algorithm == "Fixed_param" && .Call(C_model_dimension, handle) > 0) {
    stop("Fixed_param is for programs without parameters; gqs() runs one at given values", call. = FALSE)
  }
  if (iter <= warmup) stop("`iter` counts the warmup too, so it must exceed `warmup`", call. = FALSE)
  options <- list(chains = chains, warmup = if (save_warmup || !missing(warmup)) warmup, draws = iter - warmup,
                  thin = thin, seed = seed, save_warmup = as.logical(save_warmup), threads = cores,
                  init = init_option(init, (chain_id[1] %||% 1) + seq_len(chains) - 1, list(...)$init_r),
                  chain_id = chain_id[1])
  fit_by("sample", object, data, c(options, control_options(control), further_options(list(...))), pars, include)
}

# In a method, the frame of whoever called the generic.
callers_frame <- function() {
  frames <- sys.parents()
  frame <- sys.parent()
  while (frame > 0 && identical(topenv(environment(sys.function(frame))), topenv())) frame <- frames[frame]
  sys.frame(frame)
}

setMethod("sampling", "ministanmodel", function(object, data = list(), ...) {
  sample_model(object, data, callers_frame(), ...)
})

stan <- function(file, model_name = "anon_model", model_code = "", fit = NA, data = list(), ...) {
  model <- if (is(fit, "stanfit")) {
    as_model(fit)
  } else if (missing(file)) {
    stan_model(model_name = model_name, model_code = model_code)
  } else if (missing(model_name)) {
    stan_model(file)
  } else {
    stan_model(file, model_name)
  }
  sample_model(model, data, parent.frame(), ...)
}

setMethod("optimizing", "ministanmodel", function(object, data = list(), seed = NA, init = "random",
                                                  algorithm = "LBFGS", hessian = FALSE, as_vector = TRUE, draws = 0,
                                                  constrained = TRUE, iter = NULL, jacobian = FALSE, ...) {
  if (!constrained) stop("`draws` are always constrained", call. = FALSE)
  data <- prepare_data(object, data, callers_frame())
  options <- c(list(seed = as_seed(seed), init = init_option(init, 1, list(...)$init_r), iterations = iter),
               further_options(list(...)))
  mode <- run_algorithm("optimize", object, data, c(options, jacobian = jacobian))
  row <- structure(unlist(mode$chains[[1]]$columns), names = mode$layout$elements)
  is_own <- \(values) !endsWith(names(values), "__")
  variables <- shape_row(unname(row), mode$layout)
  result <- list(par = if (as_vector) row[is_own(row)] else variables[is_own(variables)], value = row[["lp__"]],
                 return_code = 0L)
  if (hessian) {
    handle <- load_model(object, data, options$seed)
    point <- plainly(.Call(C_model_unconstrain, handle, as_arrays(variables)))
    names <- .Call(C_model_coordinates, handle)
    result$hessian <- matrix(plainly(.Call(C_model_hessian, handle, point, jacobian)), length(point),
                             dimnames = list(names, names))
  }
  result$theta_tilde <- t(row[is_own(row)])
  if (draws > 0) {
    options$init <- held_matrix(t(row))
    normal <- run_algorithm("laplace", object, data, c(options, draws = draws, no_jacobian = !jacobian))
    columns <- structure(normal$chains[[1]]$columns, names = normal$layout$elements)
    result[c("theta_tilde", "log_p", "log_g")] <- list(do.call(cbind, columns[is_own(columns)]), columns$log_p__,
                                                       columns$log_q__)
  }
  result
})

setMethod("vb", "ministanmodel", function(object, data = list(), pars = NA, include = TRUE, seed = NA, init = "random",
                                          algorithm = c("meanfield", "fullrank"), iter = NULL, output_samples = NULL,
                                          ...) {
  options <- list(seed = seed, init = init_option(init, 1, list(...)$init_r), algorithm = match.arg(algorithm),
                  iterations = iter, draws = output_samples)
  fit_by("variational", object, prepare_data(object, data, callers_frame()), c(options, further_options(list(...))),
         pars, include)
})

# A matrix of draws, as a fit of one chain.
held_matrix <- function(draws) {
  chain <- list(columns = lapply(seq_len(ncol(draws)), \(k) as.double(draws[, k])), warmup = 0L,
                settings = c(sig_figs = "17"))
  columns <- chartr("[,", "..", gsub("[] ]", "", colnames(draws)))
  held("fits", list(columns = columns, chains = list(chain)), "draws")
}

setMethod("gqs", "ministanmodel", function(object, data = list(), draws, seed = NA, ...) {
  fit <- if (is.matrix(draws)) held_matrix(draws) else held_fit(draws)
  fit_by("generate-quantities", object, prepare_data(object, data, callers_frame()), list(fit = fit, seed = seed, ...))
})

approximate <- function(command, model, data, frame, init, options) {
  model <- as_model(model)
  fit_by(command, model, prepare_data(model, data, frame), c(list(init = init_option(init, 1, NULL)), options))
}

stan_pathfinder <- function(model, data = list(), init = "random", ...) {
  approximate("pathfinder", model, data, parent.frame(), init, list(...))
}

stan_laplace <- function(model, data = list(), init = "random", ...) {
  approximate("laplace", model, data, parent.frame(), init, list(...))
}

read_stan_fit <- function(paths, model, data = list()) {
  model <- as_model(model)
  stanfit_of(read_draws(paths), model, prepare_data(model, data, parent.frame()))
}

brm_ministanc <- function(formula, data, ...) {
  fit <- brms::brm(formula, data, ..., backend = "rstan", empty = TRUE)
  # brms samples from whatever model an earlier fit holds, and so needs no compiler from here on.
  fit$fit <- sampling(stan_model(model_code = fit$model), data = brms::standata(fit), chains = 0)
  attr(fit$data, "data_name") <- deparse1(substitute(data))
  brms::brm(fit = fit, ...)
}
