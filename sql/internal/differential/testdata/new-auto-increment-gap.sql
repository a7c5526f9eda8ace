CREATE TABLE added (v INT);
INSERT INTO added VALUES (1), (2), (3), (4);
ALTER TABLE added ADD id INT AUTO_INCREMENT PRIMARY KEY;
INSERT INTO added (v) VALUES (5);
SELECT * FROM added ORDER BY id;
CREATE TABLE modified (id INT, v INT);
INSERT INTO modified VALUES (NULL, 1), (NULL, 2), (NULL, 3), (NULL, 4);
ALTER TABLE modified MODIFY id INT AUTO_INCREMENT PRIMARY KEY;
INSERT INTO modified (v) VALUES (5);
SELECT * FROM modified ORDER BY id;
-- The first row without a value reserves one for every row of the table.
CREATE TABLE mixed (id INT, v INT);
INSERT INTO mixed VALUES (7, 1), (3, 2), (NULL, 3), (1, 4);
ALTER TABLE mixed MODIFY id INT AUTO_INCREMENT PRIMARY KEY;
INSERT INTO mixed (v) VALUES (5);
SELECT * FROM mixed ORDER BY id;
