-- What is timed: an issue tracker, with other tables, data and queries than the training has.
1 CREATE TABLE person(login TEXT UNIQUE, team INTEGER, joined INTEGER)
1 CREATE TABLE ticket(number INTEGER PRIMARY KEY, owner INTEGER, state TEXT, weight REAL, summary TEXT)
1 CREATE TABLE remark(ticket INTEGER, at INTEGER, author INTEGER, body TEXT, PRIMARY KEY(ticket, at)) WITHOUT ROWID
1 CREATE INDEX ticket_owner ON ticket(owner, state)
3000 INSERT INTO person VALUES('user' || ?1 || '@' || (?2 % 50), ?3 % 60, ?2 % 4000)
1 BEGIN
30000 INSERT INTO ticket VALUES(NULL, 1 + ?2 % 3000, CASE ?3 % 4 WHEN 0 THEN 'open' WHEN 1 THEN 'held' ELSE 'done' END, ?3 % 977 * 0.25, 'fault ' || ?2 || ' in part ' || (?3 % 90))
50000 INSERT OR IGNORE INTO remark VALUES(1 + ?2 % 30000, ?3 % 100000, 1 + ?3 % 3000, 'seen again on host ' || (?2 % 700))
1 COMMIT
25000 SELECT t.summary, p.login FROM ticket t, person p WHERE t.number = 1 + ?2 % 30000 AND p.rowid = t.owner
15000 SELECT at, length(body) FROM remark WHERE ticket = 1 + ?2 % 30000 ORDER BY at DESC LIMIT 3
-3000 SELECT state, count(*), total(weight) FROM ticket WHERE owner = 1 + ?2 % 3000 GROUP BY state
2 SELECT p.team, count(*), min(r.at) FROM remark r LEFT JOIN person p ON p.rowid = r.author GROUP BY p.team HAVING count(*) > 5
8 SELECT number FROM ticket t WHERE summary GLOB '*' || (?2 % 100) || ' in*' AND NOT EXISTS (SELECT 1 FROM remark WHERE ticket = t.number)
2 SELECT DISTINCT replace(body, 'host', 'node') FROM remark ORDER BY 1
2500 UPDATE ticket SET state = 'done', weight = weight / 2 WHERE owner = 1 + ?2 % 3000 AND state <> 'done'
8000 DELETE FROM remark WHERE ticket = 1 + ?2 % 30000 AND at < 60000
1 CREATE INDEX remark_author ON remark(author, body)
2000 SELECT count(*), max(body) FROM remark WHERE author BETWEEN ?2 % 3000 AND ?2 % 3000 + 4
