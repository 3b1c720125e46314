# One run of a command: its arguments, its messages and its progress.

tones <- c(text = 0L, note = 1L, warning = 2L)
seconds_without_bar <- 0.5

new_seed <- function() sample.int(.Machine$integer.max, 1)

# An operand or an option's value that the command finds in memory, under this name.
held <- function(kind, value, name) structure(list(kind = kind, value = value, name = name), class = "ministanc_held")

held_program <- function(model) held("programs", c(model@model_code), paste0(model@model_name, ".stan"))

# `data` is what prepare_data() gives.
held_data <- function(data, name = "data") if (is.list(data)) held("data", data, name) else data

held_fit <- function(fit, name = "fit") {
  if (is.character(fit)) return(normalizePath(fit, mustWork = TRUE))
  if (!is(fit, "ministanfit")) stop("this is not a fit that ministanc made", call. = FALSE)
  held("fits", fit_parts(fit), name)
}

as_word <- function(value) {
  if (is.numeric(value)) format(value, digits = 15, scientific = FALSE) else as.character(value)
}

# The arguments of job_start. An option is NULL or FALSE to leave it out, TRUE for a flag, or one or more values.
make_request <- function(command, operands, options) {
  inputs <- list(programs = list(), data = list(), fits = list())
  word_for <- function(value) {
    if (!inherits(value, "ministanc_held")) return(as_word(value))
    inputs[[value$kind]][[value$name]] <<- value$value
    value$name
  }
  if (length(options) > 0 && !all(nzchar(names(options) %||% ""))) stop("options need names", call. = FALSE)
  words <- Map(function(name, value) {
    flag <- paste0("--", chartr("_", "-", name))
    if (is.logical(value)) return(flag[isTRUE(value)])
    values <- if (inherits(value, "ministanc_held")) list(value) else as.list(value)
    vapply(values, \(each) paste0(flag, "=", word_for(each)), character(1))
  }, names(options), options)
  arguments <- c(command, vapply(operands, word_for, character(1)), unlist(words))
  list(unname(arguments), vapply(inputs$programs, identity, character(1)), inputs$data, inputs$fits)
}

redraw <- function(old, new) {
  if (old != new) message("\r", formatC(new, width = -nchar(old)), if (!nzchar(new)) "\r", appendLF = FALSE)
  new
}

# A message may quote a file that is not UTF-8, or cut a letter in two.
readable <- function(text) iconv(text, "UTF-8", "UTF-8", sub = "byte")

run_command <- function(command, operands, options) {
  quiet <- isTRUE(options$quiet)
  request <- make_request(command, operands, options[names(options) != "quiet"])
  job <- .Call(C_job_start, request[[1]], request[[2]], request[[3]], request[[4]])
  bar <- ""
  on.exit({
    .Call(C_job_stop, job)
    redraw(bar, "")
  })
  began <- proc.time()[["elapsed"]]
  problems <- character()
  repeat {
    state <- .Call(C_job_poll, job)
    texts <- readable(state$texts)
    problems <- c(problems, texts[state$tones == tones[["warning"]]])
    for (text in texts[state$tones == tones[["text"]] | (state$tones == tones[["note"]] & !quiet)]) {
      bar <- redraw(bar, "")
      message(sub("\n$", "", text))
    }
    if (state$has_ended) break
    if (!quiet && proc.time()[["elapsed"]] - began > seconds_without_bar) bar <- redraw(bar, state$bar)
  }
  bar <- redraw(bar, "")
  for (problem in problems) warning(problem, call. = FALSE)
  plainly(.Call(C_job_result, job))
}

# An error then names no internal call.
plainly <- function(expression) {
  tryCatch(expression, error = \(error) stop(readable(conditionMessage(error)), call. = FALSE))
}
