# Saves the same draws in the ways that R users do. Usage: Rscript save_draws.R FOLDER
# Draw d of chain c holds 1000 * c + d + p / 10 + 0.01 for parameter p.
setwd(commandArgs(trailingOnly = TRUE)[1])
names <- c("b_Intercept", "b_x:z", "r_g[a,Intercept]")
chain <- function(c) `colnames<-`(outer(1000 * c + 1:20, 1:3 / 10 + 0.01, "+"), names)
both <- coda::mcmc.list(coda::mcmc(chain(1), start = 101), coda::mcmc(chain(2), start = 101))

saveRDS(chain(1), "one_matrix.rds")
saveRDS(chain(1), "one_plain.rds", compress = FALSE)
saveRDS(chain(1), "one_xz.rds", compress = "xz")
saveRDS(as.data.frame(chain(1)), "one_frame.rds")
saveRDS(as.list(as.data.frame(chain(1))), "one_list.rds")
saveRDS(both[[1]], "one_mcmc.rds")
write.csv(chain(1), "one_matrix.csv")
write.csv(data.frame(chain(1)), "one_mangled.csv", row.names = FALSE)
write.csv2(chain(1), "one_semicolons.csv")
write.csv(chain(1), gzfile("one_packed.csv.gz"))
write.table(as.data.frame(chain(1)), "one_table.txt")
write.table(as.data.frame(chain(1)), "one_tabs.tsv", sep = "\t")

saveRDS(unname(chain(1)), "bare_matrix.rds")
write.csv(unname(chain(1)), "bare_matrix.csv")
write.csv(unname(chain(1)), "bare_no_rows.csv", row.names = FALSE)
write.table(chain(1), "bare_no_header.csv", sep = ",", col.names = FALSE)
write.table(chain(1), "bare_numbers.txt", row.names = FALSE, col.names = FALSE)
MASS::write.matrix(unname(chain(1)), "bare_aligned.txt")

saveRDS(both, "two_mcmc_list.rds")
saveRDS(list(chain(1), chain(2)), "two_matrices.rds")
saveRDS(list(first = chain(1), second = chain(2)), "two_named_matrices.rds")
for (kind in c("df", "array", "matrix", "list")) {
  saveRDS(getExportedValue("posterior", paste0("as_draws_", kind))(both), paste0("two_draws_", kind, ".rds"))
}
write.csv(posterior::as_draws_df(both), "two_draws_df.csv")
write.csv(posterior::as_draws_df(both), "two_draws_df_no_rows.csv", row.names = FALSE)
saveRDS(as.array(both), "two_coda_array.rds")
saveRDS(as.matrix(both, iters = TRUE, chains = TRUE), "two_coda_matrix.rds")
cube <- posterior::mutate_variables(posterior::as_draws_array(both), lp__ = 2 * b_Intercept)
saveRDS(cube, "two_with_lp.rds")
saveRDS(posterior::as_draws_rvars(cube), "two_draws_rvars.rds")
saveRDS(array(cube, dim(cube), list(NULL, NULL, dimnames(cube)$variable)), "two_sims_array.rds")

# Others are known by their means: Z[i,j] is near 10 * i + j, and w has no first element.
text <- "model { for (i in 1:2) { for (j in 1:3) { Z[i, j] ~ dnorm(10 * i + j, 1e4) } }
                 w[2] ~ dnorm(2, 1e4) }"
jags <- rjags::jags.model(textConnection(text), n.chains = 2, quiet = TRUE)
saveRDS(rjags::jags.samples(jags, c("Z", "w"), 20, progress.bar = "none"), "means_jags_samples.rds")
saveRDS(rjags::jags.samples(jags, c("Z[1:2,1:3]", "w[2]"), 20, progress.bar = "none"), "means_jags_parts.rds")

states <- data.frame(state = factor(c("b", "a", "b"), c("unused", "a", "b")), z = c(TRUE, FALSE, TRUE))
saveRDS(states, "discrete.rds")
write.csv(states, "discrete.csv")

saveRDS(jags, "refused_jags_model.rds")
saveRDS(lm(dist ~ speed, cars), "refused_fit.rds")
saveRDS(function() 1, "refused_function.rds")
save(names, file = "refused_workspace.RData")
