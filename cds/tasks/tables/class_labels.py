"""Replace the integers of the `datasets` library's `ClassLabel` columns with their names."""

from collections.abc import Iterable, Iterator, Mapping

from cds.types import Record


def decode_class_labels(
    records: Iterable[Record], features: Mapping[str, object]
) -> Iterator[Record]:
    """`features` is the serialized form of `datasets.Features`. An unlabelled -1 becomes None."""
    names_by_column = {column: _get_label_names(feature) for column, feature in features.items()}
    for record in records:
        yield {
            column: _decode_value(value, names_by_column.get(column))
            for column, value in record.items()
        }


def _get_label_names(feature: object) -> dict[object, str] | None:
    match feature:
        case {"_type": "ClassLabel", "names": names}:
            return dict(enumerate(names))
        case {"feature": element} | [element]:
            return _get_label_names(element)
        case _:
            return None


def _decode_value(value: object, names: Mapping[object, str] | None) -> object:
    if names is None:
        return value
    if isinstance(value, list):
        return [_decode_value(element, names) for element in value]
    return names.get(value)
