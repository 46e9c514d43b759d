from typing import Any

from jaxgen.models.low_precision import in_precision


def in_int8(model: Any) -> Any:
    return in_precision(model, "int8")
