-- With the checks off, a referenced text may change its character set, but must stay a text.
CREATE TABLE parent (code VARCHAR(4) PRIMARY KEY);
CREATE TABLE child (code VARCHAR(4), CONSTRAINT up FOREIGN KEY (code) REFERENCES parent (code));
INSERT INTO parent VALUES ('1');
SET foreign_key_checks = 0;
ALTER TABLE parent MODIFY code TINYINT;
ALTER TABLE parent MODIFY code VARCHAR(4) CHARACTER SET latin1;
SELECT * FROM parent;
ALTER TABLE parent MODIFY code VARBINARY(4);
