# Rscript peers.R FOLDER SAMPLER SEED CHAINS DRAWS
# Writes the draws to FOLDER/draws.bin, and prints the seconds spent on warm-up and sampling.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
sampler <- arguments[2]
seed <- as.integer(arguments[3])
chains <- as.integer(arguments[4])
draws <- as.integer(arguments[5])
warmup <- 500

task <- jsonlite::fromJSON(file.path(folder, "task.json"))
table <- matrix(readBin(file.path(folder, "table.bin"), "double", task$N * (task$K + 6)), task$N, byrow = TRUE)
X <- table[, seq_len(task$K), drop = FALSE]
rows <- setNames(asplit(table[, task$K + 1:6], 2), c("y", "offset", "trials", "se", "group", "slope_of"))
rows <- lapply(rows, as.vector)
cpu <- function(timing) timing[["user.self"]] + timing[["sys.self"]]

if (sampler == "jags") {
  suppressMessages(library(rjags))
  load.module("glm", quiet = TRUE)
  inits <- lapply(seq_len(chains), function(chain) {
    c(task$inits, .RNG.name = "base::Mersenne-Twister", .RNG.seed = seed %/% 8 + chain)
  })
  model <- suppressWarnings(jags.model(textConnection(task$jags), c(rows, list(X = X, N = task$N)), inits,
                                       n.chains = chains, n.adapt = 0, quiet = TRUE))
  seconds <- cpu(system.time({
    adapt(model, warmup, end.adaptation = TRUE, progress.bar = "none")
    update(model, warmup, progress.bar = "none")
    fits <- coda.samples(model, "compared", draws, progress.bar = "none")
  }))
} else {
  suppressMessages(library(MCMCpack))
  y <- rows$y
  fit <- function(chain) {
    settings <- list(y ~ 0 + X, burnin = warmup, mcmc = draws, seed = seed %/% 8 + chain,
                     b0 = task$means, B0 = diag(task$precisions, task$K))
    # The optimal scaling of a random walk, in place of the default 1.1.
    if (sampler != "MCMCregress") settings$tune <- 2.38 / sqrt(task$K)
    do.call(sampler, settings)
  }
  seconds <- cpu(system.time(fits <- lapply(seq_len(chains), fit)))
}
writeBin(unlist(lapply(fits, function(chain) as.vector(t(chain)))), file.path(folder, "draws.bin"))
cat("\n", seconds, "\n")
