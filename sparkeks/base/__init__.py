"""The small parts that every package uses: findings, YAML positions, sizes, durations, names and compression."""
