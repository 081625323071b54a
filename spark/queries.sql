-- Questions to a fleet's table `samples`. Each runs unchanged in Spark SQL and in DuckDB.

-- The fields that cost the most.
SELECT type, field, sum(samples) AS samples, sum(period) AS cost
FROM samples WHERE kind = 'field' GROUP BY type, field ORDER BY cost DESC, type, field LIMIT 20;

-- What each build costs, day by day, and on how many hosts.
SELECT substr(time, 1, 10) AS date, build_id, count(DISTINCT host) AS hosts, sum(period) AS cost
FROM samples GROUP BY ALL ORDER BY date NULLS LAST, cost DESC, build_id NULLS LAST LIMIT 20;

-- Structs that run with more than one layout.
SELECT type, count(DISTINCT type_id) AS layouts, count(DISTINCT build_id) AS builds
FROM samples GROUP BY type HAVING count(DISTINCT type_id) > 1 ORDER BY type;

-- The hosts that spend the most on one struct.
SELECT host, type, sum(period) AS cost
FROM samples WHERE kind = 'field' GROUP BY host, type ORDER BY cost DESC, host NULLS LAST, type LIMIT 20;
