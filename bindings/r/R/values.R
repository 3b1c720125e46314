# Between R's values and Stan's.

number_kinds <- c(real = 0L, int = 1L, complex = 2L)

# A tuple is a list with the names 1, 2, ..., as in Stan's JSON.
is_tuple <- function(x) is.list(x) && length(x) > 0 && identical(names(x), as.character(seq_along(x)))

reverse_indices <- function(x) if (length(dim(x)) > 1) aperm(x) else x

# Any other list is an array of its elements.
join_arrays <- function(parts) {
  if (length(parts) == 0) return(as_array(numeric()))
  joined <- parts[[1]]
  suits <- function(part) {
    identical(part$shape, joined$shape) && length(part$fields) == length(joined$fields) && length(part$labels) == 0
  }
  numbers <- vapply(parts, `[[`, integer(1), "number")
  if (!all(vapply(parts, suits, logical(1))) || length(unique(numbers == number_kinds[["complex"]])) > 1) {
    stop("the elements of a list must be numbers, and all have the same sizes", call. = FALSE)
  }
  joined$shape <- c(length(parts), joined$shape)
  joined$number <- min(numbers)
  joined$values <- as.double(unlist(lapply(parts, `[[`, "values")))
  joined$nan_is_missing <- any(vapply(parts, `[[`, logical(1), "nan_is_missing"))
  joined$fields <- lapply(seq_along(joined$fields), function(k) join_arrays(lapply(parts, \(part) part$fields[[k]])))
  joined
}

# The parts of a mini_stanc::Array.
as_array <- function(x, is_column = FALSE) {
  array <- list(shape = integer(), values = numeric(), number = number_kinds[["real"]], fields = list(),
                labels = character(), labels_are_levels = is.factor(x), nan_is_missing = FALSE, is_column = is_column)
  if (is.data.frame(x)) x <- data.matrix(x)
  if (is_tuple(x)) return(replace(array, "fields", list(unname(lapply(x, as_array)))))
  if (is.list(x)) return(join_arrays(lapply(x, as_array)))
  if (!is.null(dim(x)) || length(x) != 1 || is_column) array$shape <- as.integer(dim(x) %||% length(x))
  x <- reverse_indices(x)
  if (is.factor(x) || is.character(x)) {
    labels <- levels(x) %||% unique(as.character(x))
    array$labels <- enc2utf8(labels[!is.na(labels)])
    x <- match(as.character(x), array$labels) - 1
  } else if (is.complex(x)) {
    array$number <- number_kinds[["complex"]]
    x <- rbind(Re(c(x)), Im(c(x)))
  } else if (is.integer(x) || is.logical(x)) {
    array$number <- number_kinds[["int"]]
  } else if (!is.numeric(x)) {
    stop("Stan has no type for ", class(x)[1], call. = FALSE)
  }
  array$values <- as.double(x)
  array$nan_is_missing <- anyNA(x) && (is_column || !all(is.nan(x[is.na(x)])))
  array
}

# Leaves out what Stan cannot hold, unless it is needed.
as_arrays <- function(values, needed = character()) {
  is_table <- is.data.frame(values)
  values <- Filter(Negate(is.null), as.list(values))
  names <- trimws(names(values))
  if (length(names) < length(values) || !all(nzchar(names)) || anyDuplicated(names)) {
    stop("each variable needs a name of its own", call. = FALSE)
  }
  arrays <- Map(function(name, value) {
    tryCatch(as_array(value, is_table), error = function(error) {
      if (name %in% needed) stop("cannot use ", name, ": ", conditionMessage(error), call. = FALSE)
    })
  }, names, values)
  Filter(Negate(is.null), arrays)
}

# The part of an array at this position along its first index.
array_element <- function(array, position) {
  count <- length(array$values) / array$shape[1]
  array$values <- array$values[(position - 1) * count + seq_len(count)]
  array$shape <- array$shape[-1]
  array$fields <- lapply(array$fields, array_element, position)
  array
}

from_array <- function(array) {
  if (length(array$fields) > 0) {
    if (length(array$shape) > 0) return(lapply(seq_len(array$shape[1]), \(k) from_array(array_element(array, k))))
    return(structure(lapply(array$fields, from_array), names = seq_along(array$fields)))
  }
  values <- array$values
  if (array$number == number_kinds[["int"]]) values <- as.integer(values)
  if (array$number == number_kinds[["complex"]]) {
    parts <- matrix(values, nrow = 2)
    values <- complex(real = parts[1, ], imaginary = parts[2, ])
  }
  if (length(array$shape) > 1) aperm(array(values, rev(array$shape))) else values
}

# A list of the variables in one row of columns.
shape_row <- function(row, layout) {
  Map(\(positions, dims) if (length(dims) > 0) array(row[positions], dims) else row[positions],
      layout$positions, layout$dims)
}

# A list with an array for each variable, whose first index is the draw, as rstan::extract() gives.
shape_draws <- function(draws) {
  rows <- do.call(rbind, lapply(draws$chains, \(chain) do.call(cbind, chain$columns)))
  Map(\(positions, dims) array(rows[, positions], c(nrow(rows), dims)), draws$layout$positions, draws$layout$dims)
}
