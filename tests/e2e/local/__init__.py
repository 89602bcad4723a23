"""`submit --local`, SQL files, `--explain-gpu` and real build backends."""
