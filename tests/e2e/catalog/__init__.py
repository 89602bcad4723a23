"""Tables of every format, and those of crawlers and Athena, on local Spark of each runtime."""
