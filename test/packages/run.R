# Runs the test-*.R files of a folder against the installed package.
suppressPackageStartupMessages(library(ministanc))
testthat::test_dir(commandArgs(TRUE)[1], reporter = "summary", stop_on_warning = TRUE)
