"""One step of a population's mean state, from its own equations."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hipposim.circuit import Population, expressions
from hipposim.circuit.equations import DIFFERENTIAL, SAMPLED, is_noise
from hipposim.engines.lowering.calculus import depends_on, derivative, formula, substituting
from hipposim.engines.lowering.cells import (
    cell,
    held_variables,
    lower_cells,
    parameter_leaves,
    subexpressions,
)
from hipposim.engines.lowering.graph import DT, ONE, ZERO, Level, Node, Scope, apply, leaf
from hipposim.engines.rate.leaky import leaky_step
from hipposim.engines.rate.membrane import Membrane, Path
from hipposim.engines.rate.nonlinear import nonlinear_step
from hipposim.engines.rate.stages import (
    RATE,
    RATE_ROW,
    STEP,
    Pass,
    Stage,
    is_uniform_draw,
    is_written_as_rates,
    refusal,
    refuse_random,
    relaxed,
)
from hipposim.engines.rate.synapses import Channel, MeanSynapses

_ORDERED = {">": (0, 1), ">=": (0, 1), "<": (1, 0), "<=": (1, 0)}


@dataclass(frozen=True)
class MeanCells:
    passes: list[Pass]
    gap: Node = ONE  # from reset to threshold, which must be positive


def cell_scope(cells: Population, per_cell: Collection[str], label: str) -> Scope:
    names = parameter_leaves(cells, per_cell) | {name: cell(name) for name in cells.variables}
    return Scope(f"{cells.name}/{label}", names, subexpressions(cells))


def mean_cells(
    cells: Population, per_cell: Collection[str], incoming: Sequence[MeanSynapses]
) -> MeanCells:
    inputs: Stage = {}
    for channel in (channel for synapses in incoming for channel in synapses.channels):
        for name, jump in channel.jumps.items():
            inputs[name] = formula("f + m*j", f=inputs.get(name, ZERO), m=channel.total(1), j=jump)
    if is_written_as_rates(cells):
        return _as_written(cells, per_cell, inputs)
    return _derived(cells, per_cell, inputs, [synapses.channels for synapses in incoming])


def _as_written(cells: Population, per_cell: Collection[str], inputs: Stage) -> MeanCells:
    """Rate equations advance by their own method, exactly as in Brian2."""
    if cells.reset or cells.refractory:
        raise refusal("a reset or a refractory period beside a random threshold")
    program, with_step = lower_cells(cells, per_cell, False), substituting({DT: STEP})
    stages = [{name: with_step(node) for name, node in program.update.items()}]
    if program.threshold is not None:
        chance, draw = _greater_and_lesser(program.threshold)
        if not is_uniform_draw(draw):
            raise refusal(f"the threshold '{cells.threshold}', which is not 'rand() < rate*dt'")
        refuse_random([chance], "a rate")
        stages.append({RATE_ROW: formula("clip(p/dt, 0, 1/dt)", p=chance)})
    stages.append({n: formula("y + h*f", y=cell(n), h=STEP, f=f) for n, f in inputs.items()})
    return MeanCells([Pass(stages)])


def _greater_and_lesser(threshold: Node) -> tuple[Node, Node]:
    if threshold.operation not in _ORDERED:
        raise refusal("a threshold that is not one comparison, such as 'v > v_threshold'")
    greater, lesser = (threshold.operands[place] for place in _ORDERED[threshold.operation])
    return greater, lesser


def _derived(
    cells: Population,
    per_cell: Collection[str],
    inputs: Stage,
    channels_by_projection: Sequence[Sequence[Channel]],
) -> MeanCells:
    for line in (line for line in cells.equations if SAMPLED in line.flags):
        raise refusal(f"'{line.name}', which is ({SAMPLED}), in cells that spike")
    scope = cell_scope(cells, per_cell, "mean")
    v, threshold = _greater_and_lesser(scope.read(str(cells.threshold)))
    voltage = next((name for name in cells.variables if cell(name) is v), None)
    if voltage is None or depends_on(threshold, v):
        raise refusal(f"the threshold '{cells.threshold}', which is not 'VARIABLE > value'")
    at_spike = cell_scope(cells, per_cell, "reset")
    at_spike.names[voltage] = threshold
    after_spike = at_spike.run(cells.reset).names
    if after_spike[voltage] is threshold:
        raise refusal(f"cells with no reset of '{voltage}', such as Hodgkin-Huxley cells")
    if cells.refractory and expressions.is_condition(cells.refractory):
        raise refusal("a refractory period that is a condition")
    refractory = scope.read(cells.refractory or "0")

    drifts, white_noises = _drifts_and_noises(cells, scope)
    for name in cells.variables:
        drifts[name] = apply("+", drifts.get(name, ZERO), inputs.get(name, ZERO))
        if name != voltage:
            resets = formula("r*(z - y)", r=RATE, z=after_spike[name], y=cell(name))
            drifts[name] = apply("+", drifts[name], resets)
    refuse_random([*drifts.values(), after_spike[voltage], threshold, refractory], "a reset")

    noises = [(ONE, jumps) for jumps in white_noises]
    noises += [_shot_noise(channels) for channels in channels_by_projection if channels]
    membrane = Membrane(
        voltage=voltage,
        drift=drifts.pop(voltage),
        threshold=threshold,
        reset=after_spike[voltage],
        refractory=refractory,
        is_held=voltage in held_variables(cells),
        noises=[],
    )
    for intensity, jumps in noises:
        paths = [p for n, jump in jumps.items() for p in _paths(n, jump, ZERO, membrane, drifts)]
        membrane.noises.append((intensity, paths))
    # Conductances first, so that what they drive sees their new values.
    order = sorted(drifts, key=lambda n: sum(depends_on(drifts[n], cell(o)) for o in drifts))
    others = [{n: relaxed(cell(n), drifts[n])} for n in order if drifts[n] is not ZERO]
    step = leaky_step if membrane.is_leaky_integrator else nonlinear_step
    return MeanCells(step(membrane, others), membrane.gap)


def _drifts_and_noises(cells: Population, scope: Scope) -> tuple[Stage, list[Stage]]:
    """Each equation without its white noise, and for each noise its factor in each equation."""
    lines = [line for line in cells.equations if line.kind == DIFFERENTIAL]
    names = sorted({n for line in lines for n in expressions.names(line.expression) if is_noise(n)})
    scope.names |= {name: leaf("noise", name, Level.STATE) for name in names}
    whole = {line.name: scope.read(line.expression) for line in lines}
    without_noise = substituting({scope.names[name]: ZERO for name in names})
    factors = [{n: derivative(f, scope.names[name]) for n, f in whole.items()} for name in names]
    return {name: without_noise(node) for name, node in whole.items()}, factors


def _shot_noise(channels: Sequence[Channel]) -> tuple[Node, Stage]:
    """Campbell's theorem. The channels of one projection are taken to fluctuate together."""
    if len(channels) == 1:
        return channels[0].total(2), channels[0].jumps
    jumps: Stage = {}
    for channel in channels:
        size = formula("sqrt(abs(s))*sign(m)", s=channel.total(2), m=channel.total(1))
        for name, jump in channel.jumps.items():
            jumps[name] = formula("a + s*j", a=jumps.get(name, ZERO), s=size, j=jump)
    return ONE, jumps


def _paths(
    name: str, jump: Node, delay: Node, membrane: Membrane, drifts: Mapping[str, Node]
) -> Iterator[Path]:
    """The ways in which a jump of one variable reaches the voltage, as through a dendrite."""
    if jump is ZERO:
        return
    if name == membrane.voltage:
        # Noise that acts in whole steps of dt crosses a threshold like noise of this duration.
        yield Path(jump, formula("dt/3") if delay is ZERO else delay)
        return
    slope = derivative(drifts[name], cell(name))
    if slope is ZERO and delay is not ZERO:
        raise refusal(
            f"'{name}', which is driven but has no decay of its own, as in a second-order synapse"
        )
    if slope is ZERO:
        return
    lifetime = formula("-1/s", s=slope)
    further = {other: drift for other, drift in drifts.items() if other != name}
    for other, drift in {membrane.voltage: membrane.drift, **further}.items():
        passed = formula("j*life*f", j=jump, life=lifetime, f=derivative(drift, cell(name)))
        yield from _paths(other, passed, apply("+", delay, lifetime), membrane, further)
