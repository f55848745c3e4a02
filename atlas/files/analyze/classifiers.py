"""The classifier files given with `--model`."""

from functools import cache
from pathlib import Path

from atlas.errors import InputError
from imaging.learning.families import check_current, check_installed
from imaging.learning.model_file import Model, ModelError


@cache
def read_models(paths: tuple[Path, ...], kind: str) -> dict[str, Model]:
    """The classifiers by task. Each process reads them once."""
    models: dict[str, Model] = {}
    for path in paths:
        from imaging.learning.bundle import split_bundle  # onnx is slow to import.

        try:
            model = Model.from_bytes(split_bundle(path.read_bytes())[0])
            check_current(model)
            check_installed(model.families)
        except ModelError as error:
            raise InputError(f"{path}: {error}") from error
        if (model.task == "field-pattern") != (kind == "fields"):
            raise InputError(f"{path} is a {model.task} classifier, so it cannot analyse {kind}")
        if models.setdefault(model.task, model) is not model:
            raise InputError(f"{path} is a second {model.task} classifier: give one for each task")
    return models
