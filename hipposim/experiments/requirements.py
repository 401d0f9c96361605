"""What experiments need of a circuit, and the pathways that they cut."""

from hipposim.circuit import Circuit, units
from hipposim.circuit.projections import ENCODING_SWITCH
from hipposim.engines import Simulator
from hipposim.errors import HipposimError, unknown


def require_parts(experiment: str, circuit: Circuit, *projections: str, parent: str = "") -> None:
    """Check that a circuit can be given items and contexts, and has these projections."""
    cells = circuit.populations
    needs = {
        "a Poisson population 'ec'": "ec" in cells and cells["ec"].is_input,
        "a population 'ca3' with a plain-number parameter 'context'": "ca3" in cells
        and "context" in cells["ca3"].parameters.texts
        and cells["ca3"].parameters.dimensions["context"] is units.DIMENSIONLESS,
        **{f"a projection '{name}'": name in circuit.projections for name in projections},
    }
    parent = parent or ("hippocampus" if "schaffer" in projections else "context")
    for need, is_met in needs.items():
        if not is_met:
            raise HipposimError(
                f"{experiment} needs {need}, which the model '{circuit.name}' lacks. "
                f'Use the model {parent}, or start your model file with extends = "{parent}"'
            )


def require_cells(circuit: Circuit, population: str, key: str, fraction: float) -> None:
    if round(fraction * circuit.populations[population].size) == 0:
        raise HipposimError(f"{key} = {fraction} picks no cell of '{population}'; raise it")


def require_injection(experiment: str, circuit: Circuit, population: str) -> None:
    cells = circuit.populations.get(population)
    if cells is None or cells.parameters.dimensions.get("i_inject") is not units.AMP:
        raise HipposimError(
            f"{experiment} needs a population '{population}' with a current 'i_inject', which the "
            f"model '{circuit.name}' lacks"
        )


def require_spikes(experiment: str, simulator: Simulator) -> None:
    if simulator.name == "rate":
        raise HipposimError(f"{experiment} follows single spikes; use --engine compiled")


def pathways(lesion: str) -> list[str]:
    """The projections in a text such as ``none`` or ``mossy+perforant``."""
    return [] if lesion == "none" else [name.strip() for name in lesion.split("+")]


def require_pathways(circuit: Circuit, *lesions: str) -> None:
    for name in (name for lesion in lesions for name in pathways(lesion)):
        if name not in circuit.projections:
            raise unknown("lesion", name, ["none", *circuit.projections])


def cut(*lesions: str) -> dict[str, object]:
    """A cut pathway neither transmits nor learns."""
    names = [name for lesion in lesions for name in pathways(lesion)]
    return {f"{name}.{switch}": 0 for name in names for switch in ("gain", "learning")}


def storing(simulator: Simulator) -> dict[str, object]:
    """Tells the projections that ask for it that memories are being stored."""
    return {
        f"{name}.{ENCODING_SWITCH}": 1
        for name, each in simulator.circuit.projections.items()
        if ENCODING_SWITCH in each.parameters.texts.keys() - each.start_parameters
    }


def frozen(simulator: Simulator) -> dict[str, object]:
    return {f"{name}.learning": 0 for name in simulator.circuit.projections}
