# What brms makes of each case. Usage: Rscript brms_answers.R FOLDER, where FOLDER holds cases.json.
# The tables are saved there as .rds files, so that trivet starts from the very same ones.
suppressMessages(library(brms))
icuSetCollate(locale = "en_US")
folder <- commandArgs(trailingOnly = TRUE)[1]

set.seed(1)
n <- 120
pick <- function(values) sample(rep_len(values, n))
plain <- data.frame(
  y = rnorm(n, 40, 9), x = rnorm(n), z = runif(n, 1, 9), w = pick(1:7), my.var = rnorm(n), a_b = rnorm(n),
  f = pick(c("control", "Talk", "drug")), g = pick(c("m", "F")), h = pick(c("p", "q", "r", "s")),
  code = pick(c(2, 10, 1)), dose = pick(c(0.5, 0.0001, 2.25)), flag = pick(c(TRUE, FALSE)),
  own = factor(pick(c("low", "mid", "high")), c("low", "mid", "high", "never")),
  grade = ordered(pick(c("I", "II", "III", "IV", "V"))),
  odd = pick(c("a-b", "a b2", "a_b", "<5", "(x)", "50%", "A+", "b/c", "\u00e9t\u00e9", "eta", "Zed", "it's")),
  id = pick(c(1:11, 308L)), site = pick(c("St Mary", "north", "East", "b10", "b9")),
  count = rpois(n, 2), big = rnbinom(n, mu = 60, size = 0.2), size = pick(8:14), wins = pick(0:8),
  event = pick(0:1), answer = pick(c("yes", "No")), error = runif(n, 0.5, 2)
)
gappy <- plain
gappy$y[plain$f == "control"] <- NA
gappy$x[1:9] <- NA
gappy$g[20:24] <- NA
gappy$count[plain$id == 3] <- NA
gappy$event[plain$grade == "II"] <- NA
# Real data, with a few columns derived for the families and additions that need them.
kidney <- transform(brms::kidney, side = rep_len(c("none", "left", "right", "interval", "none"), 76), later = time + 30)
kidney$later[kidney$side != "interval"] <- NA
coded <- transform(ToothGrowth, dose = factor(dose), helmert = factor(dose), named = factor(dose), short = factor(dose))
contrasts(coded$dose) <- contr.sum(3)
contrasts(coded$helmert) <- "contr.helmert"
contrasts(coded$named) <- cbind(low = c(2, -1, -1), high = c(0, 1, -1))
contrasts(coded$short) <- cbind(linear = c(-1, 0, 1))
contrasts(coded$supp) <- c(-0.5, 0.5)
tables <- list(
  plain = plain, gappy = gappy, kidney = kidney, coded = coded, sleep = lme4::sleepstudy, ticks = lme4::grouseticks,
  cbpp = transform(lme4::cbpp, share = incidence / size, mirrored = ifelse(incidence > 4, 1, incidence / size)),
  mcycle = MASS::mcycle, inhaler = brms::inhaler, iris = iris, housing = MASS::housing, air = airquality,
  epilepsy = transform(brms::epilepsy, visit = as.integer(visit), rate = count / 2), ovary = as.data.frame(nlme::Ovary),
  swiss = transform(swiss, farming = Agriculture / 100), sales = as.data.frame(ggplot2::txhousing)[1:2600, ],
  quakes = quakes, cars = mtcars, faithful = faithful, trees = trees, chicks = as.data.frame(ChickWeight)
)
for (name in names(tables)) saveRDS(tables[[name]], file.path(folder, paste0(name, ".rds")))
subjects <- rev(c(levels(lme4::sleepstudy$Subject), "999"))
A <- structure(0.6^abs(outer(1:19, 1:19, "-")) + diag(1:19), dimnames = list(subjects, subjects))
saveRDS(A, file.path(folder, "A.rds"))
write.csv(A, file.path(folder, "A.csv"))
write.csv(A, file.path(folder, "A-columns.csv"), row.names = FALSE)
write.table(A, file.path(folder, "A.txt"))
write.csv2(A, file.path(folder, "A-german.csv"))

# The prior that brms's generated program uses: a coefficient's own, else its group's, else its class's.
in_force <- function(priors, class, coef = "", group = "", dpar = "") {
  first <- function(column) {
    for (key in list(c(coef, group), c("", group), c("", ""))) {
      found <- priors[[column]][priors$class == class & priors$coef == key[1] & priors$group == key[2] & priors$dpar == dpar]
      if (length(found) && !is.na(found) && nzchar(found)) return(found)
    }
    ""
  }
  sapply(c("prior", "lb", "ub"), first, simplify = FALSE)
}

# Each of the Stan program's parameters, under brms's own renaming, with its prior and its column of data.
answer <- function(case) {
  from_text <- function(text) if (!is.null(text)) eval(parse(text = text))
  family <- if (grepl("(", case$family, fixed = TRUE)) from_text(case$family) else case$family
  table <- tables[[case$table]]
  if (!is.null(case$prepare)) eval(parse(text = case$prepare))
  fit <- brm(from_text(case$formula), table, family, prior = from_text(case$prior), data2 = list(A = A), empty = TRUE)
  data <- standata(fit)
  frame <- brms:::brmsframe(brmsterms(fit$formula), fit$data)
  found <- list()
  add <- function(raw, prior = NULL, column = NULL) found[[raw]] <<- list(prior = prior, column = as.vector(column))
  prior <- function(...) in_force(fit$prior, ...)
  offsets <- list()
  for (name in names(frame$dpars)) {
    dpar <- if (name == "mu") "" else name
    end <- if (name == "mu") "" else paste0("_", name)
    own <- function(stem, ...) data[[paste0(stem, end, ...)]]
    part <- frame$dpars[[name]]$frame
    if (part$fe$center && is.null(data$nthres) || name == "disc" && part$fe$center) {
      add(paste0("Intercept", end), prior("Intercept", dpar = dpar))
      add(paste0("b", end, "_Intercept"), column = own("X")[, 1])
    }
    for (k in seq_along(part$fe$vars_stan)) {
      coef <- part$fe$vars_stan[k]
      add(sprintf("b%s[%d]", end, k), prior("b", coef, dpar = dpar), own("X")[, coef])
    }
    for (k in seq_len(NCOL(own("Xs")) * !is.null(own("Xs")))) {
      add(sprintf("bs%s[%d]", end, k), prior("b", colnames(own("Xs"))[k], dpar = dpar), own("Xs")[, k])
    }
    for (j in seq_len(NROW(part$sm))) {
      add(sprintf("sds%s_%d[1]", end, j), prior("sds", part$sm$term[j], dpar = dpar))
      Z <- own("Zs", "_", j, "_1")
      for (k in seq_len(ncol(Z))) add(sprintf("s%s_%d_1[%d]", end, j, k), column = Z[, k])
    }
    offsets[[name]] <- own("offsets")
  }
  for (k in seq_len(max(0, data$nthres))) {
    add(sprintf("Intercept[%d]", k), prior("Intercept", as.character(k)))
    add(sprintf("b_Intercept[%d]", k))
  }
  for (k in seq_len(max(0, data$Kar))) add(sprintf("ar[%d]", k), prior("ar"))
  if ("sderr" %in% fit$prior$class) for (row in seq_len(data$N)) add(sprintf("err[%d]", row))
  for (class in intersect(c("sderr", brms:::valid_dpars(frame)), fit$prior$class)) add(class, prior(class))
  for (id in unique(fit$ranef$id)) {
    term <- fit$ranef[fit$ranef$id == id, ]
    for (k in seq_len(if (term$cor[1]) data[[paste0("NC_", id)]] else 0)) {
      add(sprintf("cor_%d[%d]", id, k), prior("L", "", term$group[1]))
    }
    for (k in seq_len(nrow(term))) {
      stem <- paste(c(id, setdiff(term$dpar[k], ""), k), collapse = "_")
      add(sprintf("sd_%d[%d]", id, k), prior("sd", term$coef[k], term$group[k], term$dpar[k]), data[[paste0("Z_", stem)]])
      for (level in seq_len(data[[paste0("N_", id)]])) add(sprintf("r_%s[%d]", stem, level))
    }
  }
  raw <- names(found)
  for (change in c(brms:::rename_predictor(frame, pars = raw, prior = fit$prior), brms:::rename_re(frame, raw))) {
    if (any(change$pos)) names(found)[change$pos] <- change$fnames
  }
  list(
    parameters = found, offsets = offsets, rows = attr(fit$data, "old_order"),
    data = data[grep("^(Y|trials|se|cens|rcens|lb|ub|weights|J_.*|Lcov_.*|hs_.*)$", names(data))],
    autoscale = grepl("hs_scale_global * sigma", stancode(fit), fixed = TRUE)
  )
}

cases <- jsonlite::read_json(file.path(folder, "cases.json"))
answers <- lapply(cases, function(case) {
  tryCatch(suppressWarnings(answer(case)), error = function(error) list(error = conditionMessage(error)))
})
jsonlite::write_json(answers, file.path(folder, "answers.json"), digits = I(17), auto_unbox = TRUE, null = "null")
