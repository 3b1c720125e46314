none <- integer(0)
empty <- structure(numeric(0), .Dim = c(0, 3))
named <- c(a = 1, 'b' = -2:2)
gap <- c(1, NA_real_)
text <- "say \"no\""
N <- 1; N <- 2
