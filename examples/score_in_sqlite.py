"""Score a table inside SQLite, with a view made from the generated query."""

import csv
import sqlite3
from pathlib import Path

import treegen

table = Path(__file__).with_name("penguins.csv")
query = treegen.export(treegen.train(table, "species"), "sql", table="penguins")

# The cells go in as raw text, as SQLite's own `.import` leaves them.
with table.open(newline="") as file:
    names, *rows = csv.reader(file)
database = sqlite3.connect(":memory:")
database.execute(f"CREATE TABLE penguins ({', '.join(names)})")
database.executemany(f"INSERT INTO penguins VALUES ({', '.join('?' * len(names))})", rows)

database.execute(f"CREATE VIEW scored AS\n{query}")
summary = "SELECT species, sum(prediction = species), count(*) FROM scored GROUP BY species"
for species, right, total in database.execute(summary):
    print(f"{species}: {right} of {total} right")
database.close()
