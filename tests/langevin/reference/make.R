# Simulates a small study, and records what R's pacf and lme4 make of it.
# Run it in this folder: Rscript make.R

suppressPackageStartupMessages(library(lmerTest))
set.seed(1)

PEOPLE <- 8
TRIALS <- 3
SAMPLES <- 50
RATE <- 10
RADIUS <- 2
features <- data.frame(kind = c("target", "distractor"), x = c(1.5, -1.5), y = c(1, -0.5))

# The force of a unit well on a point: -2 (r - a) within the radius.
well <- function(r, k) {
  offset <- r - c(features$x[k], features$y[k])
  -2 * offset * (sum(offset^2) <= RADIUS^2)
}

# Morash and Brillinger's Eq. 9, with intercepts for participant, trial and time index.
walk <- function(participant, trial, bias) {
  group <- participant %% 2
  r <- matrix(runif(2, -2, 2), SAMPLES, 2, byrow = TRUE)
  bias <- bias + rnorm(1, sd = 0.1)
  for (i in 3:SAMPLES) {
    now <- r[i - 1, ]
    force <- (0.05 + 0.05 * group) * well(now, 1) + 0.02 * well(now, 2) - 0.01 * now^3
    r[i, ] <- now + 0.6 * (now - r[i - 2, ]) + force + bias + rnorm(1, sd = 0.15) + rnorm(2, sd = 0.3)
  }
  time <- (seq_len(SAMPLES) - 1) / RATE
  data.frame(participant, trial, group, time, x = round(r[, 1], 3), y = round(r[, 2], 3))
}

trials <- list()
for (participant in seq_len(PEOPLE)) {
  bias <- rnorm(1, sd = 0.15)
  for (trial in seq_len(TRIALS)) trials[[length(trials) + 1]] <- walk(participant, trial, bias)
}
write.csv(do.call(rbind, trials), "simulated_samples.csv", row.names = FALSE, quote = FALSE)
write.csv(features, "simulated_features.csv", row.names = FALSE, quote = FALSE)

partial <- function(own, axis) {
  values <- drop(pacf(own[[axis]], lag.max = 5, plot = FALSE)$acf)
  data.frame(own[1, c("participant", "trial")], axis, lag = 1:5, pacf = values, row.names = NULL)
}
each <- lapply(trials, function(own) rbind(partial(own, "x"), partial(own, "y")))
write.csv(do.call(rbind, each), "pacf.csv", row.names = FALSE, quote = FALSE)

# A row for each step and axis. The polynomial has no linear terms, and the two axes share no
# coefficient but those of r[i] and r[i-1], which stand for one of the two squares.
rows <- function(own, a) {
  r <- as.matrix(own[c("x", "y")])
  i <- 2:(SAMPLES - 1)
  on <- c(x = a == 1, y = a == 2)
  pull <- function(k) outer(apply(r[i, ], 1, well, k)[a, ], on)
  data.frame(
    own[i, c("participant", "trial", "group")], i, following = r[i + 1, a], r1 = r[i, a],
    r2 = r[i - 1, a], target = pull(1), distractor = pull(2), square = -2 * r[i, a] * on[["x"]],
    cube = outer(-3 * r[i, a]^2, on), fourth = outer(-4 * r[i, a]^3, on), row.names = NULL
  )
}
design <- do.call(rbind, lapply(trials, function(own) rbind(rows(own, 1), rows(own, 2))))
model <- following ~ group + r1 + r2 + target.x + target.x:group + target.y + target.y:group +
  distractor.x + distractor.x:group + distractor.y + distractor.y:group +
  square + cube.x + fourth.x + cube.y + fourth.y + (1 | participant / trial / i)

control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
fits <- lapply(c(FALSE, TRUE), function(reml) lmer(model, design, REML = reml, control = control))
coefficients <- function(fit) {
  table <- coef(summary(fit))
  data.frame(
    reml = isREML(fit), name = rownames(table), estimate = table[, 1], se = table[, 2],
    df = table[, 3]
  )
}
write.csv(do.call(rbind, lapply(fits, coefficients)), "lme4.csv", row.names = FALSE, quote = FALSE)
scores <- data.frame(log_likelihood = c(logLik(fits[[1]])), bic = BIC(fits[[1]]))
write.csv(scores, "lme4_scores.csv", row.names = FALSE, quote = FALSE)

versions <- sapply(c("lme4", "lmerTest"), function(name) paste(name, packageVersion(name)))
writeLines(c(R.version.string, versions), "versions.txt")
