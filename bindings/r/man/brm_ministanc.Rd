\name{brm_ministanc}
\alias{brm_ministanc}
\title{Fit a Model of brms}
\description{
Like \code{brms::brm()}, but without a C++ compile. Moment matching, bridge sampling and refits of the result need none
either.
}
\usage{
brm_ministanc(formula, data, ...)
}
\arguments{
\item{formula, data, \dots}{As in \code{brms::brm()}, without \code{backend}.}
}
\value{A \code{brmsfit}.}
