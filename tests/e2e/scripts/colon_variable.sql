-- Run with `--var day=2026-12-03`. Must print 2, or be refused before any statement runs.
CREATE OR REPLACE TABLE daily USING iceberg AS SELECT * FROM VALUES '2026-12-01', '2026-12-02', '2026-12-03' t(day);
DELETE FROM daily WHERE day >= '${var:day}';
SELECT count(*) FROM daily;
