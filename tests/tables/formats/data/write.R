# Writes the files in this directory, which no Python library can write. Run in a UTF-8 locale.
library(haven)
clinic <- tibble::tibble(
  id = c("007", "008", "009", "010"),
  crp = c(1.5, NA, 2.5, 4),
  visits = c(2L, 1L, NA, 1L),
  stage = factor(c("Früh", NA, "spät", "Früh")),
  site = labelled(c(1, 2, 1, 2), c(Ulm = 1, Bonn = 2)),
  seen = as.Date(c("2024-01-31", "2024-02-01", NA, "2024-03-05")),
  drawn = as.POSIXct("2024-01-31 08:30", tz = "UTC") + 0:3 * 90000,
  dx = c("ill", "well", "well", "well")
)
saveRDS(clinic, "tibble.rds")
counts <- matrix(c(5L, 0L, NA, 7L, 1L, 9L, 3L, 4L), 2, dimnames = list(c("TP53", "MYC"), clinic$id))
samples <- data.frame(dx = rev(clinic$dx), row.names = rev(clinic$id))
save(counts, samples, file = "workspace.RData", compress = "xz")
write_sas(clinic[c("id", "crp", "seen", "dx")], "clinic.sas7bdat")
system("gzip -nf clinic.sas7bdat")
