-- Also timed: reports over a weather log, which scan and compute where measured.sql looks up and updates.
1 CREATE TABLE station(id INTEGER PRIMARY KEY, label TEXT, height INTEGER, region TEXT)
1 CREATE TABLE reading(station INTEGER, hour INTEGER, celsius REAL, rain INTEGER, sky TEXT)
1 BEGIN
200 INSERT INTO station VALUES(?1, printf('station %03d', ?1), ?2 % 2500, 'region' || (?3 % 12))
40000 INSERT INTO reading VALUES(?2 % 200, ?1 / 5, ?3 % 450 / 10.0 - 10, max(0, ?2 % 37 - 25), CASE ?3 % 3 WHEN 0 THEN 'clear' WHEN 1 THEN 'cloudy' ELSE 'overcast' END)
1 COMMIT
20 SELECT count(*), avg(celsius), max(rain) FROM reading WHERE hour % 24 = ?2 % 24 OR celsius > 30
6 SELECT s.region, r.sky, count(*), sum(r.rain) FROM reading r JOIN station s ON s.id = r.station GROUP BY 1, 2
10 SELECT label, (SELECT max(celsius) FROM reading WHERE station = s.id) FROM station s WHERE id % 50 = ?2 % 50
10 SELECT station, hour, celsius * 1.8 + 32 FROM reading WHERE sky LIKE 'cl%' ORDER BY rain DESC, celsius LIMIT 50
2 SELECT hour, avg(celsius) OVER (PARTITION BY station ORDER BY hour ROWS 5 PRECEDING) FROM reading WHERE station < 80
3 WITH RECURSIVE day(number) AS (SELECT 0 UNION ALL SELECT number + 1 FROM day WHERE number < 40000) SELECT sum(number * number % 7) FROM day
-3000 SELECT upper(label), height / 100 FROM station WHERE region = 'region' || (?2 % 12) AND height BETWEEN 500 AND 900
