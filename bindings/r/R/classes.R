# rstan's classes, with what their methods need in place of compiled code.

setClass("ministanmodel", contains = "stanmodel", slots = c(cache = "environment"))

# `origin` has the data, the seed, each chain's settings and the Stan CSV name of each column.
setClass("ministanfit", contains = "stanfit", slots = c(origin = "list", cache = "environment"))

new_cache <- function() new.env(parent = emptyenv())

# A handle does not survive saveRDS(), so it is made again when it is needed.
cached_handle <- function(cache, make) {
  if (!.Call(C_is_live, cache$handle)) cache$handle <- plainly(make())
  cache$handle
}

program_handle <- function(model) {
  program <- held_program(model)
  cached_handle(model@cache, \() .Call(C_program_from_text, program$value, program$name, character()))
}

describe_program <- function(model) .Call(C_program_describe, program_handle(model))

load_model <- function(model, data, seed) plainly(.Call(C_model_load, program_handle(model), data, as.double(seed)))

model_handle <- function(fit) {
  cached_handle(fit@cache, \() load_model(fit@stanmodel, fit@origin$data, fit@origin$seed))
}
