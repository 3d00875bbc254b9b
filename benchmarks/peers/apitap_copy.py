"""SOURCE TABLE TARGET TABLE: copies a table, and verifies nothing."""

import sys

import apitap

source, table, target, target_table = sys.argv[1:]
print(apitap.transfer(source, target, table, dest_table=target_table).rows)
