# Programs, their data and their functions.

stan_model <- function(file, model_name = "anon_model", model_code = "", stanc_ret = NULL,
                       isystem = c(if (!missing(file)) dirname(file), getwd()), ...) {
  if (!is.null(stanc_ret)) model_code <- stanc_ret$model_code
  if (!missing(file) && inherits(file, "connection")) {
    model_code <- readLines(file)
    if (missing(isystem)) isystem <- getwd()
  }
  if (!missing(file) && is.character(file)) {
    if (missing(model_name)) model_name <- sub("\\.stan$", "", basename(file))
    handle <- plainly(.Call(C_program_from_file, path.expand(file), isystem))
  } else {
    if (!any(nzchar(model_code))) stop("give either `file` or `model_code`", call. = FALSE)
    text <- enc2utf8(paste(model_code, collapse = "\n"))
    handle <- plainly(.Call(C_program_from_text, text, paste0(model_name, ".stan"), isystem))
  }
  cache <- new_cache()
  cache$handle <- handle
  # brms compiles a model again unless it has a C++ name.
  new("ministanmodel", model_name = model_name, model_cpp = list(model_cppname = model_name, model_cppcode = ""),
      model_code = structure(readable(.Call(C_program_describe, handle)$text), model_name2 = model_name), cache = cache)
}

# From a model, a fit of this package, of rstan or of brms, a file or a program's text.
as_model <- function(x) {
  if (inherits(x, "brmsfit")) return(stan_model(model_code = x$model))
  if (is(x, "stanfit")) x <- x@stanmodel
  if (is(x, "ministanmodel")) return(x)
  if (is(x, "stanmodel")) return(stan_model(model_code = x@model_code, model_name = x@model_name))
  if (is.list(x)) return(stan_model(stanc_ret = x))
  is_path <- length(x) == 1 && (endsWith(x, ".stan") || !grepl("{", x, fixed = TRUE))
  if (is_path) stan_model(x) else stan_model(model_code = x)
}

# A list of arrays, or a file's path. As in rstan, variables that are only named, or not given at all, come from
# `frame`.
prepare_data <- function(model, data, frame) {
  declared <- describe_program(model)$data
  if (is.character(data) && length(data) == 1 && grepl(".", data, fixed = TRUE)) {
    return(normalizePath(data, mustWork = TRUE))
  }
  if (is.character(data) || is.environment(data) || length(data) == 0) {
    wanted <- if (is.character(data)) data else declared
    found <- mget(wanted, if (is.environment(data)) data else frame, ifnotfound = list(NULL),
                  inherits = !is.environment(data))
    data <- Filter(Negate(is.function), found)
  }
  as_arrays(data, declared)
}

stan_function <- function(model, name, overloads) {
  force(name)
  call_with <- function(arguments) {
    seed <- if (endsWith(name, "_rng")) new_seed() else 0
    result <- plainly(.Call(C_program_call, program_handle(model), name, lapply(arguments, as_array), as.double(seed)))
    if (is.null(result)) invisible() else from_array(result)
  }
  names <- unique(lapply(overloads, `[[`, "arguments"))
  if (length(names) > 1) return(function(...) call_with(list(...)))
  symbols <- lapply(names[[1]], as.name)
  formals <- structure(rep(list(substitute()), length(symbols)), names = names[[1]])
  as.function(c(formals, bquote(.(call_with)(base::list(..(symbols))), splice = TRUE)))
}

expose_stan_functions <- function(stanmodel, env = globalenv(), vectorize = FALSE, ...) {
  model <- as_model(stanmodel)
  functions <- describe_program(model)$functions
  by_name <- split(functions, vapply(functions, `[[`, character(1), "name"))
  for (name in names(by_name)) {
    exposed <- stan_function(model, name, by_name[[name]])
    assign(name, if (vectorize) Vectorize(exposed) else exposed, envir = env)
  }
  invisible(names(by_name))
}
