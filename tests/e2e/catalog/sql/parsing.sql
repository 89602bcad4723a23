-- Statements that the parsers of Delta and Iceberg, or Iceberg's catalog, would change.
CREATE TABLE named (id INT);
EXECUTE IMMEDIATE 'INSERT INTO named VALUES (:id)' USING 1 AS id;
EXECUTE IMMEDIATE 'SELECT * FROM IDENTIFIER(?) WHERE id = ?' USING 'named', 1;
EXECUTE IMMEDIATE 'SELECT 1 AS IDENTIFIER(:a ''.'' :b)' USING 'a' AS a, 'b' AS b;
SELECT nowhere.nothing();
CREATE TEMPORARY VIEW passing AS SELECT 1 AS id;
CREATE VIEW lasting AS SELECT * FROM passing;
EXPLAIN DESCRIBE EXTENDED named AS JSON;
CREATE DATABASE placed;
ALTER DATABASE placed SET LOCATION 'elsewhere';
DESCRIBE DATABASE placed;
