-- A sum that is the same in any order of rows, which one of floating-point numbers is not.
CREATE MACRO _total(x) AS sum(x::DECIMAL(38, 15))::DOUBLE;
