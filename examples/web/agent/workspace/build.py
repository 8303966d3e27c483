"""Sum data/sales.csv by region, into totals.csv and a page in site/."""

import csv
import time
from collections import Counter
from html import escape
from pathlib import Path

totals = Counter()
for row in csv.DictReader(Path("data/sales.csv").read_text().splitlines()):
    totals[row["region"]] += int(row["revenue"])

bars = []
for region, total in totals.most_common():
    print(f"{region:<6} {total}", flush=True)
    time.sleep(0.7)  # So that there is live output to watch.
    bars.append(f'<p>{escape(region)} <b>${total}k</b><i style="width: {total / max(totals.values()):.0%}"></i></p>')

Path("totals.csv").write_text("region,revenue\n" + "".join(f"{name},{n}\n" for name, n in totals.most_common()))
Path("site").mkdir(exist_ok=True)
Path("site/index.html").write_text(
    '<!doctype html><meta charset="utf-8"><title>Sales</title><link rel="stylesheet" href="style.css">'
    f"<h1>Sales by region</h1><h2>${totals.total():,}k</h2>{''.join(bars)}"
)
print("Wrote totals.csv and site/index.html")
