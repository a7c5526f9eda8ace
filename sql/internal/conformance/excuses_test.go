package conformance

// excuses is the cases that are answered neither as their suites expect nor just as MySQL does,
// each with the digest of its answer, by the reason.
var excuses = map[string]string{
	"These describe the server, which has its own databases, accounts, variables and counters.": `
		queries/0.803 rows=3:4373efda  queries/0.806 rows=3:4373efda  queries/0.807 rows=3:b24ad5fc
		queries/0.815 rows=1:108a619d  queries/0.820 rows=2:f4134fd5  queries/0.821 rows=6:ceb5d3b6
		queries/0.825 rows=8:21ee29c4  queries/0.826 rows=1:397d5486  queries/0.832 rows=1:cc11310c
		queries/0.1122 rows=0:e3b0c442  queries/0.1123 rows=0:e3b0c442  queries/0.1124 rows=0:e3b0c442
		queries/0.1125 rows=0:e3b0c442  queries/0.1126 rows=0:e3b0c442  queries/0.1127 rows=0:e3b0c442
		queries/0.1128 rows=0:e3b0c442  queries/0.1129 rows=0:e3b0c442  queries/0.1756 rows=1:9964a849
		queries/0.1757 rows=1:108a619d  queries/0.1758 rows=1:108a619d  queries/0.1147 rows=1:cc11310c
	`,
	"A definition is spelled otherwise than in MySQL.": `
		queries/0.835 rows=1:2dbafdc0  queries/0.836 rows=1:2dbafdc0  transactions/18.3 rows=1:9b618268
		schemas/98.17 rows=1:948630ea  schemas/98.26 rows=1:58785d9a  schemas/171.9 rows=1:a6d0e9d7
		schemas/230.10 rows=1:69f9a2c7
		schemas/230.15 rows=1:568d1348  schemas/231.6 rows=1:22c4a5dd  schemas/240.3 rows=1:8789adea
		schemas/268.7 rows=4:d1c7c643  schemas/291.3 rows=1:2b97d957  schemas/318.2 rows=1:c1b710a1
		schemas/318.7 rows=1:0700ff53  schemas/319.2 rows=1:70977f99  schemas/319.7 rows=1:99dba4d4
		schemas/354.18 rows=1:73e924de  schemas/354.19 rows=1:112cfa97  scripts/107.1 rows=1:c73117a3
		scripts/168.3 rows=1:57446498  scripts/240.5 rows=1:7a51c7f6  queries/26.12 rows=1:e7e248d5
		queries/26.13 rows=1:5f11c791  queries/26.14 rows=1:bb5b7b0c
	`,
	"EXPLAIN prints our own plan.": `
		queries/0.1425 rows=1:d917ec6c  indexes/93.3 rows=1:1f7c6ce3  indexes/94.3 rows=1:bf0bdafe
	`,
	"The server names itself.": `
		queries/0.1568 rows=1:f93205e1  scripts/223.4 rows=3:f3d64c55
	`,
	"Transactions are serializable, so these conflict (1213), and later reads show it.": `
		transactions/2.12 error=1213  transactions/2.15 rows=2:140d85e8  transactions/2.16 rows=2:140d85e8
		transactions/9.27 error=1213  transactions/9.28 rows=2:140d85e8  transactions/9.32 error=1213
		transactions/9.33 rows=2:140d85e8  transactions/9.35 rows=2:140d85e8  transactions/9.36 rows=2:b72ea703
		transactions/9.38 rows=2:140d85e8  transactions/9.39 rows=2:140d85e8  transactions/9.40 rows=2:140d85e8
		transactions/9.41 rows=2:b72ea703  transactions/9.42 rows=2:b72ea703  transactions/9.43 rows=2:b72ea703
		transactions/9.48 rows=3:2cab7740  transactions/9.49 rows=4:fdaa51e5  transactions/9.50 rows=3:2dd40ee0
		transactions/9.52 error=1213  transactions/9.53 error=1213  transactions/9.54 rows=3:2cab7740
		transactions/9.55 rows=3:2cab7740  transactions/9.56 rows=3:2cab7740  transactions/9.58 rows=4:926eb5c6
	`,
	"SHOW INDEX has no cardinality.": `
		schemas/108.17 rows=1:e2eb3008  schemas/108.19 rows=1:79b98e99  schemas/212.8 rows=1:201fd614
		schemas/213.12 rows=1:43b92295  schemas/213.15 rows=1:37b17a93  schemas/213.21 rows=1:b631dae5
	`,
	"A cascade at the limit of 15 levels ends otherwise than in MySQL.": `
		schemas/162.11 affected=1  schemas/162.14 affected=0  schemas/164.23 affected=1
	`,
	"The number in a generated constraint name overflows otherwise than in MySQL.": `
		schemas/201.29 affected=0  schemas/201.30 rows=1:b1fa7a44
	`,
	"Table names ignore case.": `
		scripts/23.2 rows=1:cf1660ea  scripts/102.4 affected=1  scripts/136.3 rows=1:0040241f
		scripts/136.4 rows=2:1d9f6b1f  scripts/136.6 rows=1:2ecd37f1  scripts/136.7 rows=3:b33a89c6
		scripts/136.10 rows=1:edbe1b19  scripts/136.11 rows=1:e70f12c2  writes/150.11 affected=6
	`,
	"A time that ends in Z is rejected, as in MySQL.": `
		scripts/82.2 error=1292
	`,
	"A table named dual.": `
		scripts/111.2 error=1096
	`,
	"AUTO_INCREMENT stops at 2^63-1.": `
		scripts/246.19 rows=1:3994385c
	`,
	"A write that reads its own table in a subquery fails with 1093, and later reads show it.": `
		scripts/279.3 error=1093  scripts/279.5 error=1093  scripts/279.6 rows=4:719f8e69
		scripts/279.7 error=1093  scripts/279.8 rows=4:719f8e69
	`,
	"An AUTO_INCREMENT option with a fraction.": `
		writes/223.2 error=1064
	`,
	"The columns of a view show no defaults.": `
		queries/25.7 rows=2:cf60fa30  queries/25.8 rows=2:a0a19900  queries/25.9 rows=2:a0a19900
		queries/25.15 rows=5:f42f1300  queries/25.16 rows=5:c0554e23  queries/25.17 rows=5:c0554e23
	`,
}
