CREATE TABLE town(id INTEGER PRIMARY KEY, name TEXT UNIQUE, area REAL);
CREATE TABLE sale(town REFERENCES town, day TEXT, amount INTEGER CHECK (amount > 0));
CREATE INDEX sale_by_town ON sale(town, amount);
CREATE TRIGGER grow AFTER DELETE ON sale
BEGIN UPDATE town SET area = area + 0.5 WHERE id = old.town; END;
BEGIN;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12)
INSERT INTO town SELECT i, printf('town %03x', i * 7919 % 1009), i * 1.25 FROM n;
INSERT INTO sale SELECT a.id, date('2020-01-01', b.id || ' days'), a.id * b.id % 17 + 1
FROM town a, town b WHERE b.id % 3 = 0;
COMMIT;
SELECT name, count(*), sum(amount), max(day) FROM town JOIN sale ON id = town
WHERE name LIKE '%1%' OR amount IN (3, 5, 8) GROUP BY 1 HAVING count(*) > 1 ORDER BY 3 DESC, 1;
SELECT upper(substr(name, 3)), CASE WHEN area > 9 THEN round(area) ELSE 'small' END
FROM town WHERE NOT EXISTS (SELECT 1 FROM sale WHERE town = id AND amount = 4) LIMIT 5;
DELETE FROM sale WHERE amount BETWEEN 6 AND 9;
SELECT DISTINCT amount FROM sale EXCEPT SELECT id FROM town;
DROP TABLE sale;
