"""What each series is, in a sentence for someone who has only its name."""

from app.formats.levels import COMFORT
from app.formats.series import ADDED_MASS, Series

_OF_GROUP = {
    "Gauges": "The gauge's readings.",
    "Weather": "The readings that other series are corrected by.",
    "Drifts": "The greatest drift in each event, as a share of the height: 0.005 is 0.5%.",
    "Frequencies": "A tracked mode's natural frequency.",
    "Damping": "A tracked mode's damping, as a share of critical: 0.02 is 2%.",
}
_OF_LEVEL = {
    ADDED_MASS: "The mass added since the baseline, such as snow. It has gaps where nothing could be weighed.",
    "rms": "The root mean square of each window, about its mean.",
    "peak": "The greatest departure from the mean in each window.",
    "weighted_rms": "The root mean square of each window, weighted for how people feel vibration.",
    "peak_velocity_m_s": "The greatest velocity in each window.",
    "mean": "The mean strain of each window.",
    "cycles": "The cycles of strain that closed in each window.",
    "fatigue": "What each window added to the fatigue sum.",
    "fatigue_sum": "Miner's sum over the time that was measured. The detail's design life is spent at 1.",
    "force_n": "The cable's force at mid-length, from its harmonics.",
    "force_low_n": "The lower end of the force's 95% interval.",
    "force_high_n": "The upper end of the force's 95% interval.",
    "frequency_hz": "The cable's fitted fundamental frequency.",
    "bending_stiffness_nm2": "The cable's fitted bending stiffness.",
    "sag_m": "The cable's vertical sag at the fitted force.",
} | {
    level: f"The seconds of each window in which walkers had {comfort} comfort."
    for level, comfort in zip(COMFORT, ("maximum", "mean", "minimum", "unacceptable"), strict=True)
}


def meaning(series: Series) -> str:
    return _OF_GROUP.get(series.group) or _OF_LEVEL.get(series.name.rpartition(".")[2], "")
