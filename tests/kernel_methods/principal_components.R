# Writes principal_components.json, which test_against_r.py reads. It needs only base R.
#   Rscript principal_components.R WINE.csv CANCER.csv > principal_components.json
# The tables are the features of scikit-learn's load_wine and load_breast_cancer.
numbers <- function(x) paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")

describe <- function(path) {
  X <- read.csv(path)
  pca <- prcomp(X, scale. = TRUE, rank. = 3)
  variances <- pca$sdev[1:3]^2
  loadings <- cor(X, pca$x)
  t2 <- mahalanobis(pca$x, colMeans(pca$x), cov(pca$x))
  found <- list(
    variances = variances, correlations = t(loadings), rotation = t(pca$rotation),
    t2 = t2[seq(1, nrow(X), by = 20)]
  )
  paste0("{\n", paste0('  "', names(found), '": ', sapply(found, numbers), collapse = ",\n"), "\n}")
}

paths <- commandArgs(TRUE)
cat('{"wine": ', describe(paths[1]), ', "breast_cancer": ', describe(paths[2]), "}\n", sep = "")
