#!/bin/sh
# The Palmer penguins from the command line: tell three species apart by four body measurements.
#
# penguins.csv is from the R package palmerpenguins 0.1.1 (Horst, Hill and Gorman), under CC0.
# Kristen Gorman collected the data at Palmer Station, Antarctica, for its LTER programme.
set -e
table="$(dirname "$0")/penguins.csv"

# The column year holds numbers, but it is not a measurement of the bird, so it is ignored.
kernfold lda "$table" --label species --ignore year --plot penguins.png --save penguins.model

# Kernel PCA does not use the species. Here the label only colours the points.
kernfold kpca "$table" --label species --ignore year --plot penguins-kpca.png

# The saved model classifies any table that has the four columns.
kernfold apply penguins.model "$table" -o penguins-predicted.csv
