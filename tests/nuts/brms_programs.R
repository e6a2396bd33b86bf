# brms's own program and data for each case of cases.json, or its fit if CmdStan's folder is given.
# Each case gets a folder, which also holds its table as an .rds file. A fit finds its program there, compiled.
suppressMessages(library(brms))
cmdstan <- commandArgs(trailingOnly = TRUE)
fit <- length(cmdstan) > 0
if (fit) cmdstanr::set_cmdstan_path(cmdstan)

z <- function(x) as.numeric(scale(x))
kidney <- transform(brms::kidney, age = z(age), years = time / 365, w = 0.5 + as.integer(recur) / 2, until = time + 30,
                    side = ifelse(censored == 1, "right", c("none", "left", "none", "interval")))
epilepsy <- transform(brms::epilepsy[as.integer(brms::epilepsy$patient) %% 2 == 0, ], visit = as.integer(visit))
tables <- list(
  kidney = kidney,
  epilepsy = epilepsy,
  inhaler = brms::inhaler[brms::inhaler$subject %% 3 == 0 | brms::inhaler$rating > 2, ],
  sleep = lme4::sleepstudy,
  mothers = with(MASS::birthwt, data.frame(weight = lwt / 50, age = z(age))),
  cbpp = lme4::cbpp,
  cars = transform(mtcars, wt = z(wt), hp = z(hp), qsec = z(qsec), drat = z(drat)),
  iris = iris,
  mcycle = MASS::mcycle,
  huron = data.frame(level = z(LakeHuron), year = z(time(LakeHuron)), time = seq_along(LakeHuron)),
  swiss = with(swiss, data.frame(x = z(Education), z = z(Fertility), share = Agriculture / 100,
                                 share0 = floor(Catholic / 10) / 11, share01 = round(Catholic / 10) / 10))
)
# Subjects are alike as far as their numbers are close.
subjects <- levels(lme4::sleepstudy$Subject)
A <- 0.5^abs(outer(seq_along(subjects), seq_along(subjects), "-"))
dimnames(A) <- list(subjects, subjects)
write.csv(A, "A.csv")

answer <- function(case) {
  dir.create(case$folder, showWarnings = FALSE)
  inside <- function(name) file.path(case$folder, name)
  table <- droplevels(tables[[case$table]])
  saveRDS(table, inside("table.rds"))
  evaluated <- lapply(case[c("formula", "family", "prior")], function(text) eval(parse(text = text)))
  given <- c(evaluated, list(data = table, data2 = list(A = A), sample_prior = case$sample_prior))
  if (fit) {
    sampling <- list(seed = 1, iter = 5000, warmup = 1000, control = list(adapt_delta = 0.97), refresh = 0,
                     backend = "cmdstanr", stan_model_args = list(exe_file = normalizePath(inside("brms"))))
    saveRDS(do.call(brm, c(given, modifyList(sampling, eval(parse(text = case$sampling))))), inside("fit.rds"))
  } else {
    empty <- suppressMessages(do.call(brm, c(given, empty = TRUE)))
    writeLines(stancode(empty), inside("brms.stan"))
    data <- lapply(standata(empty), function(x) if (is.null(dim(x)) && length(x) == 1) jsonlite::unbox(x) else x)
    jsonlite::write_json(data, inside("brms.json"), digits = I(17))
  }
}

# A case that brms refuses fails alone, for want of its files.
for (case in jsonlite::read_json("cases.json")) try(answer(case))
