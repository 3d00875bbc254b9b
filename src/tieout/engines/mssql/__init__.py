"""Microsoft SQL Server 2016 and later."""
