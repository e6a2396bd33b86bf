# Metropolis-within-Gibbs for a linear regression with normal(0, 3) coefficients and a half-Cauchy sigma.
#
#   trivet check MODEL.toml --command 'Rscript gibbs.R {seed} {samples} {out} {data}'

prior_sd <- 3
sigma_scale <- 2.5
warmup <- 100

gibbs <- function(X, y, samples) {
  XtX <- crossprod(X)
  Xty <- crossprod(X, y)
  prior_precision <- diag(1 / prior_sd^2, ncol(X))
  sigma <- sd(y)
  draws <- matrix(NA_real_, warmup + samples, ncol(X) + 1, dimnames = list(NULL, c(colnames(X), "sigma")))
  for (i in seq_len(nrow(draws))) {
    # The coefficients given sigma are normal.
    root <- chol(XtX / sigma^2 + prior_precision)
    beta <- backsolve(root, backsolve(root, Xty / sigma^2, transpose = TRUE) + rnorm(ncol(X)))
    # Sigma is proposed from its likelihood, so only its prior is left in the acceptance ratio.
    proposal <- sqrt(sum((y - X %*% beta)^2) / rchisq(1, nrow(X) - 1))
    if (runif(1) < (sigma_scale^2 + sigma^2) / (sigma_scale^2 + proposal^2)) sigma <- proposal
    draws[i, ] <- c(beta, sigma)
  }
  draws[-seq_len(warmup), , drop = FALSE]
}

arguments <- commandArgs(trailingOnly = TRUE)
set.seed(as.integer(arguments[1]))
table <- read.csv(arguments[4], check.names = FALSE) # y, then a column for each coefficient
write.csv(gibbs(as.matrix(table[-1]), table$y, as.integer(arguments[2])), arguments[3], row.names = FALSE)
