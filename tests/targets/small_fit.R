# Makes small_fit.rds: a real fit from the rstan back end, less its compiled library's megabytes.
library(brms)
set.seed(1)
d <- data.frame(x = round(rnorm(24), 2), f = factor(c("low dose", "high")), g = rep(letters[1:6], each = 4))
d$y <- round(280 + 10 * d$x + rep(rnorm(6, sd = 20), each = 4) + rnorm(24, sd = 20))
priors <- prior(normal(0, 20), class = b) + prior(exponential(0.05), class = sd) +
  prior(student_t(3, 282.7, 68.7), class = Intercept) + prior(student_t(3, 0, 68.7), class = sigma)
fit <- brm(y ~ x + f + (1 | g), d, prior = priors, chains = 2, iter = 800, warmup = 300, seed = 1)
fit$fit@stanmodel@dso@.CXXDSOMISC$dso_bin <- as.raw(1:4)
fit$fit@.MISC <- new.env()
rm("cxxfun", "module", "dso_last_path", envir = fit$fit@stanmodel@dso@.CXXDSOMISC)
fit$fit@stanmodel@dso@cxxflags <- ""
saveRDS(fit, "small_fit.rds", compress = "xz")
