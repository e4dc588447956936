"""Why each sign was imposed."""

from upslope.data.presets import PRESETS
from upslope.experiment.settings import Experiment


def reason_for(experiment: Experiment, feature: str) -> str:
    """The user's own reason or, while a preset keeps the target and the sign it came with, the preset's."""
    if feature in experiment.reasons or experiment.source.kind != "preset":
        return experiment.reasons.get(feature, "")
    preset, roles = PRESETS[experiment.source.name], experiment.roles
    same_target = (roles.target, roles.positive) == (preset.target.name, preset.positive)
    same_sign = experiment.signs.get(feature) == preset.signs.get(feature)
    return preset.reasons.get(feature, "") if same_target and same_sign else ""
