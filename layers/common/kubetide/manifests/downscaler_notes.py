"""What the downscalers leave on an object that they have put to sleep."""

from collections.abc import Mapping

DOWNSCALER_ORIGINAL = "downscaler/original-replicas"


def had_no_pause(annotations: Mapping[str, object], *, is_python: bool) -> bool:
    """Of a ScaledObject, before a downscaler paused it. Until late 2024, kube-downscaler noted that as 1."""
    saved = str(annotations.get(DOWNSCALER_ORIGINAL))
    return saved == "-1" or (is_python and saved == "1" and "downscaler/original-pause-replicas" not in annotations)
