"""What happens when: phases, current steps and input spikes."""

from hipposim.protocol.phases import Phase, Segment, schedule
from hipposim.protocol.selections import CurrentStep, Probe, with_current_steps

__all__ = ["CurrentStep", "Phase", "Probe", "Segment", "schedule", "with_current_steps"]
