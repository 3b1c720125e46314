N <- 2L
"y" <-
c(1.5, -Inf, 1e-3, 0x1.8p+1, TRUE)
X <- structure(c(1, 4, 2, 5, 3, 6), dim = 2:3) # a matrix
`a b` = structure(8:1, .Dim = c(2L, 2L, 2L), .Dimnames = list(NULL, c("a", "b"), NULL));
