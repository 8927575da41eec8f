"""Score a partitioned Parquet folder in Spark. The model is plain SQL, so no UDF is involved."""

import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

import treegen

table = Path(__file__).with_name("penguins.csv")
model = treegen.train(table, "species", "gbdt", n_trees=10)
script = treegen.export(model, "sql", dialect="spark", table="penguins", probabilities=True)

with tempfile.TemporaryDirectory() as folder:
    # On a cluster, drop `master` and these settings, and read the folder that you have.
    local = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.warehouse.dir": folder,
        "spark.ui.enabled": "false",
    }
    spark = SparkSession.builder.master("local[1]").config(map=local).getOrCreate()
    raw = spark.read.csv(str(table), header=True, inferSchema=True, nullValue="NA")
    raw.write.partitionBy("island").parquet(f"{folder}/penguins")

    spark.read.parquet(f"{folder}/penguins").createOrReplaceTempView("penguins")
    # A large model's file starts with settings, and `sql` takes one statement at a time.
    for statement in script.removesuffix(";\n").split(";\n"):
        scored = spark.sql(statement)
    scored.write.partitionBy("island").parquet(f"{folder}/scored")

    rows = [row.asDict() for row in spark.read.parquet(f"{folder}/scored").collect()]
    partitions = len(list(Path(folder, "scored").glob("island=*")))
    spark.stop()

same = sum(row["prediction"] == label for row, label in zip(rows, model.predict(rows), strict=True))
print(f"{same} of {len(rows)} rows, in {partitions} partitions, score as the model does")
