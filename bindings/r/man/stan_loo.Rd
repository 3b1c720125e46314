\name{stan_loo}
\alias{stan_loo}
\alias{stan_log_lik}
\alias{stan_compare}
\alias{stan_evidence}
\alias{stan_sensitivity}
\alias{stan_summary}
\alias{stan_diagnose}
\alias{stan_report}
\alias{stan_predict}
\alias{stan_simulate}
\alias{stan_calibrate}
\alias{stan_explain}
\title{The Workflow from the Model Block}
\description{
Each runs the command of \command{mini-stanc} with that name. The program needs no \code{log_lik} or \code{y_rep}.
}
\usage{
stan_loo(fit, ...)
stan_log_lik(fit, ...)
stan_compare(fits, ...)
stan_evidence(fit, ...)
stan_sensitivity(fit, ...)
stan_summary(fit, quantiles = NULL, ...)
stan_diagnose(fit, ...)
stan_report(fit, output = "report.html", ...)
stan_predict(fit, data = NULL, seed = NA, ...)
stan_simulate(model, data = list(), seed = NA, ...)
stan_calibrate(model, data = list(), seed = NA, ...)
stan_explain(model, data = list(), ...)
}
\arguments{
\item{fit}{A fit of this package, or an output folder.}
\item{fits}{A named list of those.}
\item{model}{A model, a fit, the path of a program or its text.}
\item{data}{A list, a data frame or the path of a data file.}
\item{quantiles}{Probabilities.}
\item{output}{The page to write.}
\item{seed}{By default it is drawn from R's generator.}
\item{\dots}{Options of the command, with underscores for hyphens, such as \code{refit = TRUE}.}
}
\value{
\code{stan_log_lik()} gives an array of draws by chains by observations, and \code{stan_summary()} a matrix.
\code{stan_predict()} and \code{stan_simulate()} give a list of arrays, as \code{\link[rstan]{extract}} does.
\code{stan_report()} gives the page's path. The others give a list of figures, which prints as the command's table.
}
\examples{
code <- "data { vector[5] y; } parameters { real mu; } model { mu ~ normal(0, 5); y ~ normal(mu, 1); }"
fit <- stan(model_code = code, data = list(y = c(1, 2, 1.5, 3, 2)), seed = 1)
stan_loo(fit)
}
