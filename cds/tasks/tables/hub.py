"""Read rows with the `datasets` library."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

lazy from datasets import Dataset, load_dataset_builder

from cds.errors import UserError, get_first_line
from cds.tasks.tables.cells import normalize_column_name
from cds.tasks.tables.class_labels import decode_class_labels
from cds.tasks.tables.limits import check_size
from cds.tasks.tables.rows import ColumnSpec, Row, attach_locations, select_record_columns

_MAX_CSV_COLUMNS = 1024


def load_hub_splits(name: str, subset: str | None) -> dict[str, Dataset]:
    try:
        return load_splits(name, subset)
    except UserError:
        raise
    except Exception as error:  # datasets has no common base class for its errors.
        raise UserError(
            f"{name} is not a file, and failed to load as a Hub dataset: {get_first_line(error)}. "
            "Check dataset.train, dataset.subset and the network."
        ) from error


def load_splits(name: str, subset: str | None) -> dict[str, Dataset]:
    """`name` is a Hub id, or a directory with a dataset repository's layout."""
    if not Path(name).is_dir():
        return _prepare_splits(name, subset, cache_dir=None)
    # datasets keys a directory's cache by its base name and README.md, and not by its rows.
    with TemporaryDirectory() as cache_dir:
        return _prepare_splits(name, subset, cache_dir)


def _prepare_splits(name: str, subset: str | None, cache_dir: str | None) -> dict[str, Dataset]:
    is_local = cache_dir is not None
    builder = load_dataset_builder(name, subset, cache_dir=cache_dir)
    if builder.name == "csv" and builder.info.features is None:
        # pandas would read 007 as 7, and NA as a missing value.
        converters = dict.fromkeys(range(_MAX_CSV_COLUMNS), str)
        builder = load_dataset_builder(
            name, subset, cache_dir=cache_dir, converters=converters, na_filter=False
        )
    if is_local:
        paths = [*paths for paths in builder.config.data_files.values()]
        check_size(name, byte_count=sum(Path(path).stat().st_size for path in paths))
    else:
        check_size(name, byte_count=builder.info.dataset_size or 0)
    # An edited copy has other row counts than its README.md states.
    builder.download_and_prepare(verification_mode="no_checks" if is_local else None)
    return dict(builder.as_dataset(in_memory=is_local))


def read_dataset_rows(source: str, dataset: Dataset, column_spec: ColumnSpec) -> Iterator[Row]:
    """The integer values of a `ClassLabel` column are replaced with their names."""
    names = dataset.column_names
    if column_spec.find_missing(names):
        raise column_spec.build_header_error(source, [names])
    check_size(source, row_count=len(dataset))
    columns = [name for name in names if normalize_column_name(name) in column_spec.column_keys]
    selected = dataset.select_columns(columns)
    records = decode_class_labels(selected.to_list(), selected.features.to_dict())
    return select_record_columns(source, attach_locations(source, records), column_spec)
