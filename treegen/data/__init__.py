"""Files and data frames, turned into typed columns."""

import os
from collections.abc import Collection

from treegen.data.columns import Table


def read_table(
    data: object,
    only: Collection[str] | None = None,
    as_text: Collection[str] = (),
    skip: Collection[str] = (),
) -> Table:
    """Read a path, a data frame, a dict of columns, or rows.

    `only` names the columns to load, if not all, and `skip` those not to. A file's columns in
    `as_text` keep their spelling even where they look like numbers.
    """
    if isinstance(data, Table):
        return data
    # Each reader is imported when needed, as its library takes a while to load.
    if isinstance(data, str | os.PathLike):
        from treegen.data.csv_file import read_csv

        return read_csv(data, only, as_text, skip)
    from treegen.data.frames import read_frame

    return read_frame(data, only, skip)
