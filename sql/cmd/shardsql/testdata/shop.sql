CREATE DATABASE shop;
USE shop;

CREATE TABLE customers (
  id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(40) COLLATE utf8mb4_0900_ai_ci NOT NULL COMMENT 'it''s unique',
  tier ENUM('plain', 'o''clock', 'back\\slash') NOT NULL DEFAULT 'o''clock',
  tags SET('a', 'b') DEFAULT 'a,b',
  UNIQUE KEY by_name (name)
) COMMENT 'who buys';
INSERT INTO customers (name) VALUES ('Zoë'), ('a ''quote'', a \\ and a ;'), ('😀'), ('gone');
DELETE FROM customers WHERE name = 'gone';
UPDATE customers SET tier = 'back\\slash', tags = '' WHERE id = 2;

-- Its name sorts ahead of its parent's, so a dump has it first.
CREATE TABLE bills (
  customer BIGINT UNSIGNED NOT NULL,
  n INT NOT NULL,
  net DECIMAL(30,4) NOT NULL DEFAULT 0 CHECK (net > -100),
  gross DECIMAL(31,4) AS (net * 2) STORED,
  PRIMARY KEY (n, customer),
  FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE
);
INSERT INTO bills (customer, n, net) VALUES (1, 1, -0.0001), (2, 1, 12345678901234567890.1234);

CREATE TABLE `every type` (
  i8 TINYINT, u64 BIGINT UNSIGNED, i64 BIGINT, f FLOAT, d DOUBLE, bits BIT(9), flag BOOLEAN,
  c CHAR(3), latin VARCHAR(9) CHARACTER SET latin1, txt TEXT, fixed BINARY(3), bin VARBINARY(9), blb BLOB, doc JSON,
  day DATE, clock TIME, moment DATETIME(6), stamp TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP, y YEAR, place POINT,
  KEY (txt(4))
);
INSERT INTO `every type` VALUES
  (-128, 18446744073709551615, -9223372036854775808, 1.1, -1.7976931348623157e308, b'100100111', TRUE,
   'é', 'é', 'line\nbreak\0', x'00ff', x'27005c0a1aff', x'c328', '{"a": [1, "\\"x\\"", null]}',
   '1000-01-01', '-838:59:59', '2024-02-29 23:59:59.000001', '2038-01-19 03:14:07', 2155, x'000000000101000000000000000000f03f0000000000000440'),
  (0, 0, 0, 16777216, 1234567.125, 0, FALSE, '', '', '', '', '', '', 'null', '9999-12-31', '00:00:00', '1969-12-31', NULL, 1901, NULL);
INSERT INTO `every type` (stamp) VALUES (NULL), (NULL);

CREATE VIEW owed AS SELECT name, SUM(gross) AS total FROM customers JOIN bills ON customer = id GROUP BY name;
