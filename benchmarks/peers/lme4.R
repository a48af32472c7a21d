# Prints the seconds that lme4 takes to fit a formula to a CSV file, and the log-likelihood.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
suppressMessages(library(lme4))
seconds <- system.time(fit <- lmer(as.formula(arguments[2]), rows, REML = FALSE))[["elapsed"]]
cat(seconds, format(as.numeric(logLik(fit)), nsmall = 2), "\n")
