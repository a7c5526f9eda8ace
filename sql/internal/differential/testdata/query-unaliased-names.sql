CREATE TABLE t (a INT);
CREATE VIEW u AS SELECT NOT not a , a + 1 /* why */ , a * 2, +a, DATE '2024-02-29', _utf8mb4'text', ','  , -a /* last */ FROM t;
SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'u' ORDER BY ordinal_position;
CREATE VIEW v AS SELECT table_rows, (version), auto_increment AS s FROM information_schema.tables WHERE FALSE;
SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'v' ORDER BY ordinal_position;
