# Writes statistics.json, which test_statistics.py reads. It needs MASS and rstatix.
#   Rscript statistics.R WINE.csv PENGUINS.csv > statistics.json
# Each table has its class first, then its features, and no missing cells.
numbers <- function(x) paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")

describe <- function(path) {
  table <- read.csv(path)
  y <- factor(table[[1]])
  X <- as.matrix(table[-1])
  n <- nrow(X); p <- ncol(X); C <- nlevels(y)
  scores <- predict(MASS::lda(X, y), X)$x
  r <- cancor(X, model.matrix(~y)[, -1])$cor
  wilks <- rev(cumprod(rev(1 - r^2)))
  chi2 <- -(n - 1 - (p + C) / 2) * log(wilks)
  df <- (p - seq_along(r) + 1) * (C - seq_along(r))
  anovas <- apply(X, 2, function(x) oneway.test(x ~ y, var.equal = TRUE))
  box <- rstatix::box_m(as.data.frame(X), y)
  found <- list(
    structure = t(cor(residuals(lm(X ~ y)), residuals(lm(scores ~ y)))),
    axis_wilks = wilks, axis_chi2 = chi2, axis_df = df,
    axis_p = pchisq(chi2, df, lower.tail = FALSE),
    feature_f = sapply(anovas, function(a) a$statistic),
    feature_p = sapply(anovas, function(a) a$p.value),
    box = c(box$statistic, box$parameter, box$p.value),
    left_out = mean(MASS::lda(X, y, prior = rep(1 / C, C), CV = TRUE)$class == y)
  )
  paste0("{\n", paste0('  "', names(found), '": ', sapply(found, numbers), collapse = ",\n"), "\n}")
}

paths <- commandArgs(TRUE)
cat('{"wine": ', describe(paths[1]), ', "penguins": ', describe(paths[2]), "}\n", sep = "")
