# The package carries the library, with its other builds and what they need.
folders <- file.path(R_PACKAGE_DIR, c("libs", "lib"))
for (folder in folders) dir.create(folder, showWarnings = FALSE)
file.copy(Sys.glob(c("*.so", "symbols.rds")), folders[1])
carried <- c("libmini-stanc.so.*", "mini-stanc-libraries", "glibc-hwcaps")
stopifnot(file.copy(Sys.glob(file.path(Sys.getenv("MINI_STANC_LIBRARIES"), carried)), folders[2], recursive = TRUE))
