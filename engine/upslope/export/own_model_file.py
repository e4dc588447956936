"""A model file that a user has given for review."""

from pathlib import PurePath

from upslope.data.table import OwnModel
from upslope.errors import InputError
from upslope.export.model_file import open_model
from upslope.interchange.model import source_of


def open_own_model(content: bytes, name: str) -> OwnModel:
    name = PurePath(name).name[-255:] or "model"
    model = open_model(content, name)
    if not model.form_.is_import:
        raise InputError(
            "Upslope trained this model, and a review is of another library's. Open its experiment on the "
            "Share page, or check it with upslope verify."
        )
    return OwnModel(name, source_of(model.form_).origin.digest, model)
