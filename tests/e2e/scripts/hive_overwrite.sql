-- Must print the rows 1, 2 and 30, as stock Spark with Hive support does.
SET hive.exec.dynamic.partition.mode=nonstrict;
CREATE TABLE IF NOT EXISTS by_day (id INT) PARTITIONED BY (day STRING) STORED AS PARQUET;
INSERT OVERWRITE TABLE by_day PARTITION (day) VALUES (1, '2026-12-01'), (2, '2026-12-02'), (3, '2026-12-03');
INSERT OVERWRITE TABLE by_day PARTITION (day) VALUES (30, '2026-12-03');
SELECT * FROM by_day ORDER BY day;
