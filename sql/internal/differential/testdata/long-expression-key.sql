-- An expression of more than 512 characters is a TEXT, which cannot be indexed.
CREATE TABLE t (body TEXT, fits VARCHAR(512), longer VARCHAR(513));
ALTER TABLE t ADD KEY ((LOWER(body)));
ALTER TABLE t ADD KEY ((LOWER(longer)));
ALTER TABLE t ADD KEY ((LOWER(fits)));
-- A column may grow past that under an index that it has.
ALTER TABLE t MODIFY fits VARCHAR(600);
