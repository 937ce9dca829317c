-- Made-up rows, with a missing city and a race in which the lowest time wins.
CREATE TABLE runner (id INTEGER PRIMARY KEY, name TEXT, city TEXT, position INTEGER, finish_seconds INTEGER);
INSERT INTO runner VALUES
    (1, 'Ann', 'Leeds', 1, 1210), (2, 'Bob', 'Leeds', 2, 1265), (3, 'Cyd', 'York', 3, 1340), (4, 'Dee', NULL, 4, 1388),
    (5, 'Eli', NULL, 5, 1402), (6, 'Flo', NULL, 6, 1477), (7, 'Gil', NULL, 7, 1519), (8, 'Hal', 'Hull', 8, 1604),
    (9, 'Ida', 'Leeds', 9, 1733);
