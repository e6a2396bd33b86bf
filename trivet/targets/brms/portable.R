# Save a copy of a brms fit with its Stan program's data and names, which only brms can work out.
#   Rscript portable.R fit.rds copy.rds
paths <- commandArgs(trailingOnly = TRUE)
fit <- brms::restructure(readRDS(paths[1]))

# brms renames and reorders Stan's columns. Doing that again to columns that hold their own numbers shows how.
probe <- fit
own <- fit$fit@sim
probe$fit@sim[c("pars_oi", "dims_oi", "fnames_oi")] <- own[c("pars_oi_old", "dims_oi_old", "fnames_oi_old")]
probe$fit@sim$samples <- lapply(own$samples, function(chain) {
  chain[] <- lapply(seq_along(chain), rep, length(chain[[1]]))
  setNames(chain, own$fnames_oi_old)
})
renamed <- brms::rename_pars(probe)$fit@sim
fit$stan_names <- setNames(own$fnames_oi_old[sapply(renamed$samples[[1]], `[`, 1)], renamed$fnames_oi)

fit$stan_data <- unclass(brms::standata(fit))
saveRDS(fit, paths[2])
