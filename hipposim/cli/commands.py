"""The commands. Each imports what it needs when it runs, so that help comes at once."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import hipposim
from hipposim.cli import options
from hipposim.cli.options import assignments, folder
from hipposim.importing import imported

if TYPE_CHECKING:
    from hipposim.results.result import Result

SOME_RUNS_FAILED = 1

app = typer.Typer(
    help="Hippocampal circuits under entorhinal context. Start with: hipposim demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _command(function: Callable[..., None]) -> Callable[..., None]:
    """A bar shows from the start, as imports alone take seconds. The output follows it."""
    name = function.__name__.removesuffix("_all")

    @wraps(function)
    def under_a_bar(**arguments: object) -> None:
        from hipposim.progress import progress_bar

        output = io.StringIO()
        try:
            with progress_bar(f"hipposim {name}", None, True), redirect_stdout(output):
                function(**arguments)
        finally:
            print(output.getvalue(), end="")

    return app.command(name)(under_a_bar)


def _fork_workers(jobs: int | None) -> None:
    imported("sweeps.running")
    imported("sweeps.pools").fork_workers(jobs)


def _show(result: "Result", out: Path) -> None:
    from hipposim.cli.display import show

    show(result, out.expanduser())
    if len(result.failures):
        raise typer.Exit(SOME_RUNS_FAILED)


@_command
def demo(
    experiment: Annotated[
        str, Option(help="sequence-recall or context-recall.")
    ] = "sequence-recall",
    out: options.Out = None,
    seed: options.Seed = 0,
    engine: options.Engine = "compiled",
    jobs: options.Jobs = None,
    threads: options.Threads = None,
) -> None:
    """Show that context steers a learned sequence, with controls, in one figure."""
    out = folder(out, "demo")
    if experiment == "context-recall":  # the other runs in one process
        _fork_workers(jobs)
    result = hipposim.demo(
        experiment=experiment,
        seed=seed,
        engine=engine,
        jobs=jobs,
        threads=threads,
        out=out,
        progress=True,
    )
    _show(result, out)


@_command
def list_all() -> None:
    """List the models, cell types and experiments."""
    documents = imported("circuit.documents")
    print("Models")
    for name, path in documents.shipped_models().items():
        print(f"  {name:<21}{documents.read(path)['description']}")
    print("Cell types")
    for name, table in documents.shipped_cell_types().items():
        print(f"  {name:<21}{table['description']}")
    print("Experiments")
    for name, experiment in imported("experiments").EXPERIMENTS.items():
        print(f"  {name:<21}{str(experiment.__doc__).splitlines()[0]}")


@_command
def describe(
    name: Annotated[str, Argument(help="A model's name or file, or an experiment's name.")],
    values: options.Set = None,
) -> None:
    """Show a model's cells, synapses and memory, or an experiment's keys."""
    is_model = name.endswith(".toml") or name in imported("circuit.documents").shipped_models()
    if not is_model and (experiment := imported("experiments").EXPERIMENTS.get(name)):
        if values:
            raise hipposim.HipposimError("here --set applies only to a model; leave it out")
        print(f"{name}: {experiment.__doc__}\n{experiment.settings.describe()}")
        return
    circuit = hipposim.load_model(name, assignments(values))
    for module in ("circuit.description", "engines.compiled.memory"):
        print(imported(module).describe(circuit))


@_command
def new(name: Annotated[Path, Argument(help="The folder to make.")]) -> None:
    """Start a model and an experiment of your own."""
    model, experiment = hipposim.new(name)
    print(
        f"Edit these, or try them as they are:\n  hipposim describe {model}\n  python {experiment}"
    )


@_command
def simulate(
    model: options.ModelName,
    duration: Annotated[str, Option(help="Biological time, with its unit.")] = "1s",
    values: options.Set = None,
    record: options.Record = None,
    save_network: options.SaveNetwork = False,
    inject: Annotated[
        list[str] | None,
        Option(metavar="STEP", help="A current step: 'ca3[0]=200pA,100ms,600ms'. Repeatable."),
    ] = None,
    snapshot_every: Annotated[str | None, Option(help="The interval of weight snapshots.")] = None,
    checkpoint_every: Annotated[
        str | None, Option(help="In biological time. Default: about each minute on the clock.")
    ] = None,
    seed: options.Seed = 0,
    engine: options.Engine = "compiled",
    threads: options.Threads = None,
    out: options.Out = None,
) -> None:
    """Run a circuit under its background input. The same command and --out resume it."""
    out = folder(out, model)
    result = hipposim.simulate(
        model,
        duration,
        set=assignments(values),
        seed=seed,
        engine=engine,
        threads=threads,
        record=record or (),
        save_network=save_network,
        inject=inject or (),
        snapshot_every=snapshot_every,
        checkpoint_every=checkpoint_every,
        out=out,
        progress=True,
    )
    _show(result, out)


@_command
def run(
    experiment: options.ExperimentName,
    model: options.Model = None,
    values: options.Set = None,
    record: options.Record = None,
    save_network: options.SaveNetwork = False,
    seed: options.Seed = 0,
    engine: options.Engine = "compiled",
    threads: options.Threads = None,
    out: options.Out = None,
) -> None:
    """Run an experiment once."""
    out = folder(out, experiment)
    result = hipposim.run(
        experiment,
        model=model,
        set=assignments(values),
        seed=seed,
        engine=engine,
        threads=threads,
        record=record or (),
        save_network=save_network,
        out=out,
        progress=True,
    )
    _show(result, out)


@_command
def sweep(
    experiment: Annotated[
        str, Argument(help="An experiment from 'hipposim list', or a TOML file.")
    ],
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUES", help="As in KEY=0,0.5,1 or KEY=0:2:0.25. Repeatable."),
    ] = None,
    seeds: options.Seeds = None,
    model: options.Model = None,
    values: options.Set = None,
    seed: Annotated[int | None, Option(help=options.SEED_HELP)] = None,
    engine: Annotated[str | None, Option(help=options.ENGINE_HELP)] = None,
    jobs: options.Jobs = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    out: Annotated[
        Path | None, Option(help="Default: a folder in runs/, named by the sweep.")
    ] = None,
) -> None:
    """Run an experiment over a grid of values and seeds. The same command resumes it."""
    if scheduler is None:
        _fork_workers(jobs)
    result = hipposim.sweep(
        experiment,
        assignments(vary, "--vary"),
        seeds=seeds,
        seed=seed,
        model=model,
        set=assignments(values),
        engine=engine,
        jobs=jobs,
        threads=threads,
        scheduler=scheduler,
        out=out or options.sweep_folder,
        progress=True,
    )
    _show(result, out or options.sweep_folder(result.request))


@_command
def rerun(
    result: options.Stored,
    engine: Annotated[str | None, Option(help="Default: the one that it used.")] = None,
    jobs: options.Jobs = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
) -> None:
    """Repeat a result from what it stored, and say whether the two agree."""
    out = folder(out, "rerun")
    repeated = hipposim.rerun(
        result,
        engine=engine,
        jobs=jobs,
        threads=threads,
        scheduler=scheduler,
        out=out,
        progress=True,
    )
    _show(repeated, out)


@_command
def export(
    result: options.Stored,
    to: Annotated[str, Option(help="nwb, csv, or for the figure png, svg or pdf.")],
    out: Annotated[Path | None, Option(help="Default: inside that folder.")] = None,
) -> None:
    """Write a result as NWB or CSV, or its figure as PNG, SVG or PDF."""
    print(f"Saved {hipposim.export(result, to, out)}")


@_command
def compare(
    experiment: Annotated[
        str | None, Option(help="sequence-recall (default) or context-recall.")
    ] = None,
    dataset: Annotated[
        str | None, Option(help="Use real images: fashion-mnist or cifar100.")
    ] = None,
    data: options.Data = None,
    features: Annotated[str | None, Option(help="vgg16 (default) or pixels.")] = None,
    seeds: options.Seeds = 5,
    model: options.Model = None,
    values: options.Set = None,
    seed: options.Seed = 0,
    engine: options.Engine = "compiled",
    jobs: options.Jobs = None,
    threads: options.Threads = None,
    out: options.Out = None,
) -> None:
    """Give the circuit and the context-bias network the same task."""
    out = folder(out, "compare")
    _fork_workers(jobs)
    result = hipposim.compare(
        experiment=experiment,
        dataset=dataset,
        data=data,
        features=features,
        seeds=seeds,
        seed=seed,
        model=model,
        set=assignments(values),
        engine=engine,
        jobs=jobs,
        threads=threads,
        out=out,
        progress=True,
    )
    _show(result, out)


@_command
def reproduce(
    out: Annotated[Path, Option(help="The folder for the report and its results.")] = Path(
        "runs/report"
    ),
    seeds: Annotated[int, Option(help="For each experiment on the circuit.")] = 5,
    fashion_mnist: Annotated[Path | None, Option(help="A folder with that data set.")] = None,
    cifar100: Annotated[Path | None, Option(help="A folder with that data set.")] = None,
    download: Annotated[
        bool, Option("--download", help="Fetch missing data sets (200 MB) and VGG16 (553 MB).")
    ] = False,
    trials: Annotated[int, Option(help="Networks of each kind, on images.")] = 10,
    seed: options.Seed = 2027,
    jobs: options.Jobs = None,
) -> None:
    """Test the claims of both papers, and write an HTML report."""
    _fork_workers(jobs)
    report = hipposim.reproduce(
        out,
        seeds=seeds,
        fashion_mnist=fashion_mnist,
        cifar100=cifar100,
        download=download,
        trials=trials,
        seed=seed,
        jobs=jobs,
        progress=True,
    )
    print(report)


@_command
def validate(
    only: Annotated[str | None, Option(help="Targets, as in T6,T7. Default: all.")] = None,
    seeds: options.Seeds = 6,
    seed: options.Seed = 2027,
    engine: options.Engine = "compiled",
    jobs: options.Jobs = None,
    threads: options.Threads = None,
    out: options.Out = None,
) -> None:
    """Compare the shipped models with published results."""
    out = folder(out, "validate")
    _fork_workers(jobs)
    result = hipposim.validate(
        only or (),
        seeds=seeds,
        seed=seed,
        engine=engine,
        jobs=jobs,
        threads=threads,
        out=out,
        progress=True,
    )
    _show(result, out)


@_command
def dcn(
    dataset: Annotated[str, Argument(help="fashion-mnist or cifar100.")],
    data: options.Data = None,
    features: Annotated[str, Option(help="vgg16 or pixels.")] = "vgg16",
    trials: Annotated[int, Option(help="Networks of each kind.")] = 10,
    epochs: Annotated[int | None, Option(help="Default: 20, or enough for 3,000 updates.")] = None,
    values: options.Set = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    out: options.Out = None,
) -> None:
    """Classify images with and without a context bias."""
    from hipposim.dcn import classify

    out = folder(out, dataset)
    result = classify(
        dataset,
        data=data,
        features=features,
        trials=trials,
        epochs=epochs,
        set=assignments(values),
        seed=seed,
        threads=threads,
        out=out,
        progress=True,
    )
    _show(result, out)
