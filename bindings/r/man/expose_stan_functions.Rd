\name{expose_stan_functions}
\alias{expose_stan_functions}
\title{Call a Program's Functions from R}
\description{
Makes an R function of each function of a Stan program. Those whose names end in \code{_rng} follow \code{set.seed()}.
}
\usage{
expose_stan_functions(stanmodel, env = globalenv(), vectorize = FALSE, ...)
}
\arguments{
\item{stanmodel}{A model, a \code{stanfit}, a \code{brmsfit}, the path of a program or its text.}
\item{env}{Where the functions go.}
\item{vectorize}{Whether to pass each through \code{\link{Vectorize}}, as the custom families of \pkg{brms} need.}
\item{\dots}{Ignored.}
}
\value{The functions' names, invisibly.}
\examples{
functions <- new.env()
expose_stan_functions("functions { real twice(real x) { return 2 * x; } }", functions)
functions$twice(4)
}
