-- SQLite's evaluation input: a forum, with a schema and queries other than the training input's.
CREATE TABLE posts(id INTEGER PRIMARY KEY, parent INTEGER, author TEXT, score INTEGER, body TEXT);
CREATE INDEX replies ON posts(parent);
CREATE TABLE votes(post INTEGER, voter TEXT, weight INTEGER, PRIMARY KEY(post, voter));
CREATE TABLE authors(name TEXT PRIMARY KEY, posts INTEGER, karma REAL);

WITH RECURSIVE dice(id, roll) AS (
  VALUES (1, 7) UNION ALL SELECT id + 1, (roll * 1103515245 + 12345) % 2147483648 FROM dice
  LIMIT 30000)
INSERT INTO posts
  SELECT id, CASE WHEN id > 50 THEN 1 + roll / 16 % (id - 1) END, 'member' || roll / 64 % 1500, 0,
         printf('%s topic %d: %.*c', iif(roll / 8 % 3, 'about', 'Re:'), roll % 999, roll % 70, 'z')
  FROM dice;
INSERT OR IGNORE INTO votes
  SELECT coalesce(parent, id), author, length(body) % 5 - 1 FROM posts
  UNION ALL SELECT id * 31 % 30000, author, 1 FROM posts WHERE id % 2;
UPDATE posts SET score = (SELECT coalesce(sum(weight), 0) FROM votes WHERE post = posts.id);
INSERT INTO authors SELECT author, count(*), avg(score) FROM posts GROUP BY author;
CREATE INDEX by_author ON posts(author, score DESC);

WITH RECURSIVE thread(id, root, depth) AS (
  SELECT id, id, 0 FROM posts WHERE parent IS NULL
  UNION ALL SELECT posts.id, root, depth + 1 FROM thread JOIN posts ON parent = thread.id)
SELECT root, count(*), max(depth) FROM thread GROUP BY root ORDER BY 2 DESC, 1 LIMIT 5;
SELECT reply.author, count(*) FROM posts AS reply JOIN posts AS original ON original.id = reply.parent
  WHERE original.score > 2 AND reply.body NOT LIKE 're:%' GROUP BY 1 HAVING count(*) > 12;
SELECT count(*), sum(score) FROM (
  SELECT score, row_number() OVER (PARTITION BY author ORDER BY score DESC) AS place FROM posts)
  WHERE place <= 3;
SELECT count(*) FROM (
  SELECT DISTINCT lower(substr(body, 1, instr(body, ' topic') + 9)) FROM posts
  EXCEPT SELECT body FROM posts WHERE score < 0);
SELECT name, posts FROM authors
  WHERE name IN (SELECT voter FROM votes WHERE weight = 3) ORDER BY karma DESC, name LIMIT 5;

DELETE FROM votes WHERE weight <= 0;
UPDATE posts SET body = '[hidden] ' || trim(body, 'z'), author = 'nobody' WHERE score < 1;
SELECT count(*), sum(length(body)), sum(weight) FROM posts LEFT JOIN votes ON post = id;
