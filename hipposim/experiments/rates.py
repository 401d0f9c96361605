"""Mean rates as an experiment, so that any model can be swept."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from hipposim.circuit import units
from hipposim.engines import Simulator
from hipposim.experiments.base import Experiment, Outcome
from hipposim.protocol.phases import seconds
from hipposim.results.recording import Recording
from hipposim.settings import Settings


class RateSettings(Settings):
    duration: Annotated[str, BeforeValidator(units.normalise)] = Field(
        "1 s", description="Biological time"
    )


class Rates(Experiment):
    """Each population's mean rate under its background input, for any model."""

    name = "rates"
    settings = RateSettings

    def biological_seconds(self, settings: RateSettings) -> float:
        return seconds(settings.duration, "duration")

    def measure(
        self, simulator: Simulator, settings: RateSettings, prepared: None, record: Sequence[str]
    ) -> Outcome:
        recording = simulator.run(settings.duration, record=record)
        return Outcome(rate_metrics(recording), recording=recording)


def rate_metrics(recording: Recording) -> dict[str, float]:
    return {f"rate_hz.{name}": rate for name, rate in recording.rates().items()}
