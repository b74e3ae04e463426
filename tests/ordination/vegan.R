# Rscript vegan.R writes vegan.json beside it: made-up tables, and what vegan finds in them.
suppressMessages({library(vegan); library(jsonlite)})
set.seed(3)
made_up <- function(n) {
  design <- data.frame(
    a = sample(rep_len(c("oak", "ash", "oak", "elm"), n)), b = sample(rep_len(c("dry", "wet"), n)),
    x = round(rnorm(n, 10), 2), z = round(runif(n), 2), block = sample(rep_len(c("I", "II"), n)))
  design$twin <- toupper(design$a)
  design$lone <- replace(design$b, 1, "bog")
  design$plot <- paste(design$a, design$b)
  effect <- outer(design$a == "oak", rnorm(6) / 2) + outer(design$x - 10, rnorm(6) / 3)
  list(counts = matrix(rpois(6 * n, exp(1 + effect + rnorm(6 * n) / 2)), n), design = design)
}
# The permutations of the small table are all tried, so that its p-values are exact.
tables <- list(large = made_up(31), small = made_up(7))
distances <- function(table, metric) {
  counts <- tables[[table]]$counts
  if (metric == "aitchison") return(vegdist(counts, metric, pseudocount = 0.5))
  vegdist(counts, sub("curtis", "", metric), binary = metric == "jaccard")
}
scheme <- function(table, strata) {
  control <- how(nperm = if (table == "small") 5039 else 9)
  if (!is.null(strata)) setBlocks(control) <- factor(tables[[table]]$design[[strata]])
  control
}
tested <- function(terms, by = "terms", metric = "braycurtis", table = "large", strata = NULL) {
  d <- distances(table, metric)
  found <- suppressMessages(adonis2(reformulate(terms, quote(d), env = environment()), tables[[table]]$design,
                                    by = by, permutations = scheme(table, strata)))
  rows <- which(found$Df[1:(nrow(found) - 2)] > 0)
  list(table = table, metric = metric, terms = I(terms), by = by, strata = strata, tested = I(rownames(found)[rows]),
       df = I(found$Df[rows]), sum_of_squares = I(found$SumOfSqs[rows]), f = I(found$F[rows]),
       p = if (table == "small") I(found[["Pr(>F)"]][rows]), residual_df = found["Residual", "Df"])
}
spread <- function(groups, metric = "braycurtis", table = "large", strata = NULL) {
  found <- suppressWarnings(betadisper(distances(table, metric), tables[[table]]$design[[groups]], type = "centroid"))
  test <- suppressMessages(permutest(found, permutations = scheme(table, strata)))$tab
  list(table = table, metric = metric, groups = groups, strata = strata, distances = unname(found$distances),
       f = test$F[1], p = if (table == "small") test[["Pr(>F)"]][1])
}
axes <- function(terms, metric = "braycurtis") {
  d <- distances("large", metric)
  found <- dbrda(reformulate(terms, quote(d), env = environment()), tables$large$design)
  list(metric = metric, terms = I(terms), shares = unname(found$CCA$eig / found$tot.chi),
       r2 = found$CCA$tot.chi / found$tot.chi, scores = unname(found$CCA$wa[, 1:2]))
}
spectrum <- wcmdscale(distances("large", "braycurtis"), eig = TRUE)$eig
write_json(list(
  vegan = as.character(packageVersion("vegan")), tables = tables,
  permanova = list(
    tested(c("x", "a", "b", "a:b")), tested(c("a", "x", "a:x"), metric = "hellinger"), tested("a:x"),
    tested(c("a", "a:b")), tested(c("x", "z", "x:z"), metric = "jaccard"), tested("a * b * x"),
    tested(c("a", "twin", "plot", "b", "x")), tested(c("lone", "z"), metric = "aitchison"),
    tested(c("a", "b", "x"), "margin", "euclidean"), tested(c("a", "b", "z", "a:b"), "margin"),
    tested(c("a", "b", "x", "a:x", "b:x"), "margin"), tested(c("a", "plot", "x"), "margin"),
    tested("a", table = "small"), tested(c("x", "b"), table = "small"),
    tested(c("a", "x"), "margin", table = "small"), tested(c("a", "z"), table = "small", strata = "block")),
  dispersion = list(
    spread("a"), spread("lone", "jaccard"), spread("plot", "hellinger"),
    spread("b", table = "small"), spread("b", table = "small", strata = "block")),
  rda = list(axes(c("a", "x")), axes("a * b * x"), axes(c("a", "twin", "z"), "hellinger")),
  negative = unname(-spectrum[spectrum < 0] / sum(spectrum))
), "vegan.json", digits = 13, auto_unbox = TRUE, null = "null", dataframe = "columns")
