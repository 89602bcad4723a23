"""The `prod` stack: a cancelled `up`, changed settings, the teams' isolation, and a destroy during a job."""
