"""The candidates in other tools' formats."""
