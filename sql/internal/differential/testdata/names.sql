CREATE TABLE plan (id INT PRIMARY KEY, now DATETIME DEFAULT now() COMMENT 'when', shared INT, next INT, yes VARCHAR(9));
INSERT INTO plan (id, now, shared, next, yes) VALUES (1, '2020-01-02', 2, 3, 'plan');
UPDATE plan SET next = next + shared WHERE now < NOW();
SELECT now, plan.shared, next, yes FROM plan;
SELECT account.id, COUNT(*), MAX(event.next) FROM plan account JOIN plan event USING (id) GROUP BY account.id;
CREATE INDEX position ON plan (next);
SELECT plan FROM;
SELECT p.id FROM plan p JOIN information_schema.tables t ON t.table_name = p.yes WHERE t.table_schema = DATABASE();
