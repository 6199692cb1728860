"""Size limits that apply to every table format."""

from cds.errors import UserError

MAX_BYTES = 1 << 30
MAX_ROWS = 1_000_000
MAX_CELL_CHARACTERS = 1_000_000
HEADER_SEARCH_ROWS = 50


def check_size(source: object, byte_count: int = 0, row_count: int = 0) -> None:
    if byte_count > MAX_BYTES or row_count > MAX_ROWS:
        raise UserError(f"{source} is over the limit of {MAX_ROWS:,} rows or 1 GiB. Use a subset.")
