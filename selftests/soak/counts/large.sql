-- Goes through most of SQLite and its shell, with no addresses, times or random numbers.
PRAGMA foreign_keys = ON;
PRAGMA auto_vacuum = FULL;
CREATE TABLE owner(id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT COLLATE NOCASE UNIQUE);
CREATE TABLE item(id INTEGER PRIMARY KEY, owner REFERENCES owner ON DELETE CASCADE,
                  price REAL DEFAULT 1, note TEXT, twice AS (price * 2));
CREATE TABLE tag(name, item, uses DEFAULT 1, PRIMARY KEY (name, item)) WITHOUT ROWID;
CREATE VIEW worth AS SELECT name, total(price) AS sum FROM owner
LEFT JOIN item ON item.owner = owner.id GROUP BY name;
INSERT INTO owner(name) SELECT printf('Owner %04x', value * 7919 % 10007)
FROM generate_series(1, 100);
INSERT INTO item SELECT value, value * 31 % 97 + 1, value * 7919 % 1009 / 8.0,
       printf('%.*c', value * value % 61 + (value % 200 = 0) * 9000, char(97 + value % 26))
FROM generate_series(1, 2000);
CREATE INDEX by_owner ON item(owner, price DESC);
CREATE INDEX by_length ON item(length(note)) WHERE price > 50;
INSERT INTO tag(name, item) SELECT substr(note, 1, 1), id % 20 FROM item WHERE true
ON CONFLICT DO UPDATE SET uses = uses + 1;
ANALYZE;
SELECT * FROM worth ORDER BY sum DESC, name LIMIT 20 OFFSET 3;
SELECT id, rank() OVER w, lag(price) OVER w, ntile(4) OVER w,
       avg(price) OVER (w ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)
FROM item WHERE id % 9 = 0 WINDOW w AS (PARTITION BY owner % 5 ORDER BY price, id);
SELECT a.name, count(DISTINCT b.item) FROM tag a FULL JOIN tag b ON a.uses = b.item
GROUP BY 1 UNION SELECT name, id FROM owner WHERE name GLOB '*1?' OR id < 3 ORDER BY 1, 2;
SELECT json_group_array(json_object('id', id, 'at', json_array(price, NULL)) ->> '$.at[0]'),
       json_patch('{"a":1}', json_set('{}', '$.b', 2)) FROM item WHERE owner IN (3, 5);
SELECT fullkey, atom FROM json_tree('{"a":[1,2.5,"x"],"b":{"c":null}}');
SELECT hex(sha3(group_concat(note))), quote(zeroblob(2)), replace(trim(' a b '), ' ', '_'),
       strftime('%j %H:%M', '2020-02-29 12:00', '+1 year'), instr('abc', 'c'),
       CAST('12x' AS INTEGER), 'abc' REGEXP 'a.*c$', decimal_mul('1.5', '2.25') FROM item;
SAVEPOINT before;
UPDATE item SET price = price + uses, note = upper(note) FROM tag WHERE tag.item = item.id;
DELETE FROM owner WHERE id % 3 = 0 RETURNING name;
SELECT count(*), sum(twice) FROM item;
ROLLBACK TO before;
RELEASE before;
DELETE FROM item WHERE id % 4 > 1;
ALTER TABLE item RENAME COLUMN note TO remark;
ALTER TABLE owner ADD COLUMN since DEFAULT 2000;
ALTER TABLE tag RENAME TO label;
ATTACH '' AS other;
PRAGMA other.cache_size = 5;
CREATE TABLE other.spare AS SELECT * FROM item;
SELECT count(*) FROM spare NATURAL JOIN item;
DETACH other;
REINDEX;
VACUUM;
PRAGMA integrity_check;
EXPLAIN QUERY PLAN SELECT * FROM worth WHERE name > 'a';
.schema --indent
.tables
.sha3sum
.dump owner
.mode box
SELECT * FROM pragma_table_info('item');
.mode json
SELECT * FROM label LIMIT 9;
.mode csv
SELECT * FROM worth LIMIT 9;
.mode html
SELECT * FROM owner LIMIT 9;
