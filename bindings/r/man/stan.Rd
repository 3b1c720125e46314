\name{stan}
\alias{stan}
\alias{stan_model}
\alias{stan_pathfinder}
\alias{stan_laplace}
\alias{read_stan_fit}
\alias{ministanmodel-class}
\alias{ministanfit-class}
\alias{sampling,ministanmodel-method}
\alias{optimizing,ministanmodel-method}
\alias{vb,ministanmodel-method}
\alias{gqs,ministanmodel-method}
\alias{log_prob,ministanfit-method}
\alias{grad_log_prob,ministanfit-method}
\alias{get_num_upars,ministanfit-method}
\alias{constrain_pars,ministanfit-method}
\alias{unconstrain_pars,ministanfit-method}
\title{Fit a Stan Program}
\description{
These take the place of the functions of \pkg{rstan} with the same names, and compile no C++. \code{sampling()},
\code{optimizing()}, \code{vb()} and \code{gqs()} take the model that \code{stan_model()} returns.
}
\usage{
stan(file, model_name = "anon_model", model_code = "", fit = NA, data = list(), ...)
stan_model(file, model_name = "anon_model", model_code = "", stanc_ret = NULL,
           isystem = c(if (!missing(file)) dirname(file), getwd()), ...)
stan_pathfinder(model, data = list(), init = "random", ...)
stan_laplace(model, data = list(), init = "random", ...)
read_stan_fit(paths, model, data = list())
}
\arguments{
\item{file, model_name, model_code, stanc_ret, isystem, fit, init}{As in \code{\link[rstan]{stan}} and
  \code{\link[rstan]{stan_model}}.}
\item{model}{A model, a fit, the path of a program or its text.}
\item{data}{A list, a data frame or the path of a data file.}
\item{paths}{An output folder of \command{mini-stanc}, or Stan CSV files with a chain each.}
\item{\dots}{The other arguments of \pkg{rstan}, such as \code{chains}, \code{iter} and \code{control}; or options of
  the command, with underscores for hyphens, such as \code{impute = "y"}.}
}
\value{
A \code{stanmodel} from \code{stan_model()}, and otherwise a \code{stanfit}. Its \code{log_prob()},
\code{grad_log_prob()}, \code{constrain_pars()} and \code{unconstrain_pars()} also work after \code{readRDS()}.
}
\examples{
code <- "data { vector[3] y; } parameters { real mu; } model { y ~ normal(mu, 1); }"
stan(model_code = code, data = list(y = c(1, 2, 4)), seed = 1)
}
