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
tables <- list(plain = plain, gappy = gappy)
for (name in names(tables)) saveRDS(tables[[name]], file.path(folder, paste0(name, ".rds")))

# The prior that brms's generated program uses: a coefficient's own, else its group's, else its class's.
in_force <- function(priors, class, coef = "", group = "") {
  for (key in list(c(coef, group), c("", group), c("", ""))) {
    found <- priors$prior[priors$class == class & priors$coef == key[1] & priors$group == key[2]]
    if (length(found) && nzchar(found)) return(found)
  }
  "flat"
}

answer <- function(case) {
  prior <- if (!is.null(case$prior)) eval(parse(text = case$prior))
  fit <- brm(as.formula(case$formula), tables[[case$table]], case$family, prior = prior, empty = TRUE)
  data <- standata(fit)
  frame <- brms:::brmsframe(brmsterms(fit$formula), fit$data)
  priors <- list()
  for (class in intersect(c("Intercept", "sigma", "nu", "shape"), fit$prior$class)) {
    priors[[class]] <- in_force(fit$prior, class)
  }
  for (coef in setdiff(fit$prior$coef[fit$prior$class == "b"], "")) {
    priors[[paste0("b_", coef)]] <- in_force(fit$prior, "b", coef)
  }
  groups <- lapply(unique(fit$ranef$id), function(id) {
    term <- fit$ranef[fit$ranef$id == id, ]
    group <- term$group[1]
    levels <- data[[paste0("N_", id)]]
    columns <- seq_len(nrow(term))
    cors <- if (term$cor[1]) data[[paste0("NC_", id)]] else 0
    # brms's own renaming, applied to the names in its Stan program
    raw <- c(sprintf("sd_%d[%d]", id, columns), sprintf("cor_%d[%d]", id, seq_len(cors)),
             t(outer(seq_len(levels), columns, function(level, column) sprintf("r_%d_%d[%d]", id, column, level))))
    for (change in brms:::rename_re(frame, raw)) if (any(change$pos)) raw[change$pos] <- change$fnames
    list(
      names = I(raw), index = I(data[[paste0("J_", id)]] - 1),
      Z = sapply(columns, function(column) data[[paste0("Z_", id, "_", column)]]),
      sd = I(vapply(term$coef, function(coef) in_force(fit$prior, "sd", coef, group), "", USE.NAMES = FALSE)),
      cor = if (cors) in_force(fit$prior, "L", "", group)
    )
  })
  list(
    y = data$Y, X = unclass(data$X), coefficients = I(as.character(colnames(data$X))), offset = data$offsets,
    trials = data$trials, se = data$se, priors = priors, groups = groups
  )
}

cases <- jsonlite::read_json(file.path(folder, "cases.json"))
answers <- lapply(cases, function(case) {
  tryCatch(suppressWarnings(answer(case)), error = function(error) list(error = conditionMessage(error)))
})
jsonlite::write_json(answers, file.path(folder, "answers.json"), digits = I(17), auto_unbox = TRUE, null = "null")
