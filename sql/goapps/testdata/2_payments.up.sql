-- Users get numbers, which payments refer to.
ALTER TABLE users ADD COLUMN id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY FIRST;
ALTER TABLE users RENAME COLUMN name TO login, ALGORITHM=INPLACE, LOCK=NONE;

CREATE TABLE payments (
  id SERIAL,
  user_id BIGINT UNSIGNED NOT NULL,
  amount DECIMAL(10, 2) NOT NULL CHECK (amount > 0),
  CONSTRAINT paid_by FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE INDEX by_amount ON payments (amount);

BEGIN;
INSERT INTO payments (user_id, amount) SELECT id, 12.5 FROM users WHERE login = 'ada';
COMMIT;

CREATE VIEW totals AS
SELECT u.id, u.login, COALESCE(SUM(p.amount), 0) AS total FROM users u LEFT JOIN payments p ON p.user_id = u.id GROUP BY u.id;
