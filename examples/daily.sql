-- sparkeks submit examples/daily.sql --var day=2026-12-01
CREATE TABLE IF NOT EXISTS visits (day DATE, page STRING, views BIGINT) USING iceberg PARTITIONED BY (day);

DELETE FROM visits WHERE day = DATE '${day}';

INSERT INTO visits
SELECT DATE '${day}', concat('page-', id % 3), count(*) FROM range(100) GROUP BY id % 3;

SELECT page, views FROM visits WHERE day = DATE '${day}' ORDER BY page;
