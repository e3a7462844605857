"""The stored form of bundles. `python -m` on this module prints its JSON Schema."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from footfall_bench.core.bundles import AnyBundle, Bundle
from footfall_env_core.errors import InputError
from footfall_env_core.system.files import check_format_version
from footfall_env_core.system.text_files import read_text

SCHEMA_VERSION = 1


class Results(msgspec.Struct):
    """The results of one `footfall bench` command."""

    schema_version: int
    bundles: Annotated[list[AnyBundle], msgspec.Meta(min_length=1)]


def encode(bundles: Sequence[Bundle]) -> bytes:
    """Encode one bundle to a line, so that files compare well under version control."""
    lines = b",\n".join(map(msgspec.json.encode, bundles))
    return b'{"schema_version":%d,"bundles":[\n%b\n]}\n' % (SCHEMA_VERSION, lines)


def read_bundles(path: Path) -> list[Bundle]:
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    try:
        document = msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        why = "is cut short" if "truncated" in str(error) else f"is not JSON: {error}"
        raise InputError(f"{path} {why}.") from None
    except RecursionError:
        document = None
    if not isinstance(document, dict) or "schema_version" not in document:
        raise InputError(
            f"{path} holds no benchmark bundles. Write them with `footfall bench ... --output "
            "FILE`, in the schema format."
        )
    check_format_version(path, document["schema_version"], SCHEMA_VERSION)
    try:
        return list(msgspec.convert(document, Results, str_keys=True).bundles)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} does not fit the bundle schema: {error}.") from None


def json_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(Results)


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
