"""Read the run.json of an older format as the current one. `format` keeps its stored value."""

from types import MappingProxyType

from cds.types import Record

# The hashes below cover math-verify's version, which pins latex2sympy2-extended.
_MATH_LIBRARIES = "math-verify=0.9.0 latex2sympy2-extended=1.11.0 sympy={sympy}"
# Format 1 identified a grader by a hash of its source. These are the hashes in cds 0.1.0, each with the grader version
# that gives the same verdicts. A run with any other hash keeps it, and pairs only with runs that have the same one.
# Mercury has no entry, because its programs ran on an older Python.
_FORMAT_1_GRADERS = MappingProxyType(
    {
        "fe531a891d0fb7bdb3ab360452567218": "extraction=1 choice=1",  # ARC
        "2063997b15b2114e0fa8e4b66c193677": f"extraction=1 choice=1 label=1 math=1 text=1 {_MATH_LIBRARIES}",  # custom
        "25e5bc976ce86be9f39e8fafedb14939": f"extraction=1 math=1 {_MATH_LIBRARIES}",  # demo
        "e05a9ebf6547d4a8df0a9904ddd2232e": f"extraction=1 math=1 {_MATH_LIBRARIES}",  # MATH
    }
)


def migrate_record(stored: Record) -> Record:
    if stored["format"] == 1:
        return stored | {
            "identity": _migrate_format_1_identity(stored["identity"], stored["versions"])
        }
    return stored


def _migrate_format_1_identity(stored: Record, versions: dict[str, str]) -> Record:
    identity = {name: value for name, value in stored.items() if name != "cds"}
    if identity["action"] == "evaluate":
        identity["generator_version"] = 1
    grader_version = _FORMAT_1_GRADERS.get(identity["grader"])
    if grader_version:
        is_likelihood = identity.get("scoring") == "likelihood"
        identity["grader"] = (
            "likelihood=1" if is_likelihood else grader_version.format_map(versions)
        )
    return identity
