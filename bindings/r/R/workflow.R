# The commands that come before and after a fit.

# jsonlite reads "NaN", "Inf" and "-Inf" as numbers only among others.
with_numbers <- function(value) {
  if (is.list(value)) return(replace(value, seq_along(value), lapply(value, with_numbers)))
  if (is.character(value) && all(value %in% c("NaN", "Inf", "-Inf"))) as.numeric(value) else value
}

findings_of <- function(result) {
  figures <- if (nzchar(result$json)) with_numbers(jsonlite::fromJSON(readable(result$json)))
  structure(c(figures, list(found_problems = result$found_problems)), text = readable(result$text),
            class = "ministanc_findings")
}

print.ministanc_findings <- function(x, ...) {
  cat(attr(x, "text"))
  invisible(x)
}

figures_of <- function(command, fit, options) {
  findings_of(run_command(command, list(held_fit(fit)), c(options, format = "json")))
}

stan_summary <- function(fit, quantiles = NULL, ...) {
  rows <- figures_of("summary", fit, list(quantiles = if (!is.null(quantiles)) paste(quantiles, collapse = ","), ...))
  do.call(rbind, lapply(rows$variables, \(row) unlist(Filter(is.numeric, row))))
}

stan_diagnose <- function(fit, ...) findings_of(run_command("diagnose", list(held_fit(fit)), list(...)))

stan_loo <- function(fit, ...) figures_of("loo", fit, list(...))

stan_sensitivity <- function(fit, ...) figures_of("sensitivity", fit, list(...))

stan_evidence <- function(fit, ...) figures_of("evidence", fit, list(...))

stan_compare <- function(fits, ...) {
  names <- names(fits) %||% paste("model", seq_along(fits))
  if (!all(nzchar(names)) || anyDuplicated(names)) stop("each fit needs a name of its own", call. = FALSE)
  findings_of(run_command("compare", Map(held_fit, fits, names), list(..., format = "json")))
}

stan_log_lik <- function(fit, ...) {
  draws <- run_command("loo", list(held_fit(fit)), list(..., pointwise = "log_lik", no_moment_match = TRUE))$draws
  by_chain <- array(unlist(lapply(draws$chains, `[[`, "columns")),
                    c(draws$rows, length(draws$layout$columns), length(draws$chains)),
                    list(NULL, draws$layout$elements, NULL))
  aperm(by_chain, c(1, 3, 2))
}

stan_report <- function(fit, output = "report.html", ...) {
  run_command("report", list(held_fit(fit)), list(output = path.expand(output), ...))
  invisible(output)
}

stan_predict <- function(fit, data = NULL, seed = NA, ...) {
  if (is.list(data)) data <- held("data", as_arrays(data), "the new data")
  result <- run_command("predict", list(held_fit(fit)), list(data = data, seed = as_seed(seed), ...))
  shape_draws(result$draws %||% read_draws(list(...)$output))
}

run_on_program <- function(command, model, data, frame, options) {
  model <- as_model(model)
  run_command(command, list(held_program(model)), c(list(data = held_data(prepare_data(model, data, frame))), options))
}

stan_simulate <- function(model, data = list(), seed = NA, ...) {
  result <- run_on_program("simulate", model, data, parent.frame(), list(seed = as_seed(seed), ...))
  shape_draws(result$draws %||% read_draws(list(...)$output))
}

stan_calibrate <- function(model, data = list(), seed = NA, ...) {
  findings_of(run_on_program("calibrate", model, data, parent.frame(), list(seed = as_seed(seed), ...)))
}

stan_explain <- function(model, data = list(), ...) {
  findings_of(run_on_program("explain", model, data, parent.frame(), list(...)))
}
